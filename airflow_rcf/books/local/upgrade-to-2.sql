CREATE TABLE transaction_types (type TEXT, units_sign TINYINT, cash_sign TINYINT);

-- In format 1 an Adjust replaced a holding in every currency. Now it must state a zero for each that it replaced.
INSERT INTO lots BY NAME
WITH stated AS (
  SELECT DISTINCT lots.scope, code, luid, sub_holding_keys, effective_at,
    coalesce(lots.currency, instruments.currency, CASE WHEN starts_with(luid, 'CCY_') THEN luid[5:] END) AS currency
  FROM lots LEFT JOIN instruments USING (luid)
), replaced AS (
  SELECT old.*, new.effective_at AS replaced_at FROM stated old ASOF JOIN stated new
  ON old.scope = new.scope AND old.code = new.code AND old.luid = new.luid
    AND old.sub_holding_keys = new.sub_holding_keys AND old.effective_at < new.effective_at
)
SELECT scope, code, luid, sub_holding_keys, currency, replaced_at AS effective_at, 0 AS units, '{}' AS properties
FROM replaced old
WHERE currency IS NOT NULL
  AND NOT EXISTS (
    FROM stated new
    WHERE (new.scope, new.code, new.luid, new.sub_holding_keys) = (old.scope, old.code, old.luid, old.sub_holding_keys)
      AND new.effective_at = old.replaced_at AND coalesce(new.currency = old.currency, true))
  AND NOT EXISTS (
    FROM holding_sets sets
    WHERE sets.scope = old.scope AND sets.code = old.code
      AND sets.effective_at > old.effective_at AND sets.effective_at <= old.replaced_at);
