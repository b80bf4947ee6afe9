// Inside Airflow, its choice of light or dark beats the system's.
const host = window.frameElement?.ownerDocument.documentElement;
if (host) {
  const follow = () => (document.documentElement.style.colorScheme = host.classList.contains("dark") ? "dark" : "light");
  new MutationObserver(follow).observe(host, { attributeFilter: ["class"] });
  follow();
}

// A saved file has no server to search for it, so its listed rows are sifted here.
const form = document.querySelector("form.local");
form?.addEventListener("submit", (event) => event.preventDefault());
form?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const reason of document.querySelectorAll(".reason")) {
    const rows = [...reason.querySelectorAll("tr")];
    const title = reason.querySelector("summary").textContent;
    for (const row of rows) {
      const text = `${title} ${row.textContent}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    reason.hidden = rows.every((row) => row.hidden);
    reason.open = words.length > 0;
  }
});
