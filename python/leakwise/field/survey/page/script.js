const search = document.querySelector("nav input");
const buttons = [...document.querySelectorAll("nav button")];
const [columnMenu, valueMenu] = document.querySelectorAll("nav select");
const sites = [...document.querySelectorAll("main details")];
// [heading, a cell for each site], in the order of `sites`.
const columns = JSON.parse(document.getElementById("columns").textContent);

// Unicode does not take these letters apart into a base and an accent.
const BASE_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ħ: "h" };
function fold(text) {
  const bare = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return bare.replace(/\P{ASCII}/gu, (letter) => BASE_LETTERS[letter] ?? letter);
}

const searchable = sites.map((site, index) =>
  fold([site.querySelector(".name").textContent, ...columns.map(([, cells]) => cells[index])].join("\n")),
);
const dots = new Map([...document.querySelectorAll(".map a")].map((dot) => [dot.getAttribute("href"), dot]));

function filter() {
  const wanted = buttons.filter((button) => button.ariaPressed === "true").map((button) => button.value);
  const text = fold(search.value.trim());
  const cells = columns[columnMenu.value]?.[1];
  sites.forEach((site, index) => {
    const hasStatus = !wanted.length || site.dataset.status.split(" ").some((status) => wanted.includes(status));
    const hasValue = !cells || valueMenu.selectedIndex === 0 || cells[index] === valueMenu.value;
    site.hidden = !(hasStatus && hasValue && searchable[index].includes(text));
    dots.get(`#${site.id}`)?.classList.toggle("filtered", site.hidden);
  });
  document.getElementById("none").hidden = sites.some((site) => !site.hidden);
}

function offerValues() {
  const values = [...new Set(columns[columnMenu.value]?.[1])];
  values.sort(new Intl.Collator(undefined, { numeric: true }).compare);
  valueMenu.replaceChildren(new Option("Any"), ...values.map((value) => new Option(value || "(empty)", value)));
  valueMenu.hidden = !values.length;
  filter();
}

function reveal(event) {
  const link = event.target.closest("a[href^='#site-']");
  if (link) Object.assign(document.querySelector(link.getAttribute("href")), { hidden: false, open: true });
}

columnMenu.append(...columns.map(([heading], index) => new Option(heading, index)));
for (const button of buttons) {
  button.addEventListener("click", () => {
    button.ariaPressed = button.ariaPressed !== "true";
    filter();
  });
}
columnMenu.addEventListener("change", offerValues);
valueMenu.addEventListener("change", filter);
search.addEventListener("input", filter);
document.addEventListener("click", reveal);
