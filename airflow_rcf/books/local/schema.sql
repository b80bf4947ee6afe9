-- No table has a primary key: an index makes a large load three times dearer, and each write deletes what it replaces.
CREATE TABLE book_format (version INTEGER);
CREATE TABLE portfolios (scope TEXT, code TEXT);
CREATE TABLE portfolio_groups (group_scope TEXT, group_code TEXT, scope TEXT, code TEXT);
CREATE TABLE cut_labels (code TEXT, time TEXT, time_zone TEXT);
CREATE TABLE instruments (
  scope TEXT, luid TEXT, name TEXT, type TEXT, currency TEXT, simple_type TEXT, foreign_currency TEXT
);
CREATE TABLE identifiers (scope TEXT, luid TEXT, type TEXT, value TEXT);

-- An owner is a LUID, or a portfolio's scope/code. A perpetual property has no dates.
CREATE TABLE properties (owner TEXT, key TEXT, value TEXT, effective_from TIMESTAMP, effective_until TIMESTAMP);
CREATE VIEW latest_properties AS
  SELECT owner, key, last(value ORDER BY effective_from NULLS FIRST) AS value FROM properties GROUP BY ALL;

-- Instants are UTC. Properties and sub-holding keys are JSON objects of text.
-- Compressing the ids, which never repeat, would take a sixth of a load's time.
CREATE TABLE transactions (
  scope TEXT, code TEXT, transaction_id TEXT USING COMPRESSION uncompressed, type TEXT, luid TEXT,
  transaction_date TIMESTAMP, settlement_date TIMESTAMP,
  units DECIMAL(38, 18), price DECIMAL(38, 18), price_type TEXT, amount DECIMAL(38, 18), currency TEXT,
  transaction_currency TEXT, exchange_rate DECIMAL(38, 18), counterparty_id TEXT, source TEXT, group_id TEXT,
  properties TEXT
);

-- Which way a type moves its instrument's units, and cash by its amount: 1, -1 or 0.
CREATE TABLE transaction_types (type TEXT, units_sign TINYINT, cash_sign TINYINT);

-- The instants at which a portfolio was Set: a holding last written before the latest of them is zero.
CREATE TABLE holding_sets (scope TEXT, code TEXT, effective_at TIMESTAMP);
CREATE TABLE lots (
  scope TEXT, code TEXT, effective_at TIMESTAMP, luid TEXT, sub_holding_keys TEXT, currency TEXT,
  units DECIMAL(38, 18), cost DECIMAL(38, 18), portfolio_cost DECIMAL(38, 18), price DECIMAL(38, 18),
  purchase_date TIMESTAMP, settlement_date TIMESTAMP, properties TEXT
);

CREATE TABLE quotes (
  scope TEXT, provider TEXT, price_source TEXT, instrument_id_type TEXT, instrument_id TEXT, quote_type TEXT,
  field TEXT, effective_at TIMESTAMP, value DECIMAL(38, 18), currency TEXT, scale_factor DECIMAL(38, 18)
);

-- The fields of each custom entity type (~name) and dataset (scope/code), as JSON.
CREATE TABLE shapes (name TEXT, fields TEXT);

-- A type is LegalEntity or ~name. An entity owns its properties as entity:id. Keys and fields are JSON objects.
CREATE TABLE entities (id TEXT, type TEXT, display_name TEXT, description TEXT, fields TEXT);
CREATE TABLE entity_identifiers (id TEXT, type TEXT, key TEXT, value TEXT);
CREATE TABLE data_points (
  scope TEXT, code TEXT, series_scope TEXT, entity_type TEXT, entity_scope TEXT,
  identifier_scope TEXT, identifier_type TEXT, identifier_value TEXT, effective_at TIMESTAMP, keys TEXT, fields TEXT
);
CREATE TABLE tasks (scope TEXT, code TEXT, correlation_id TEXT, fields TEXT);
