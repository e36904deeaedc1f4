const search = document.querySelector("nav input");
const buttons = [...document.querySelectorAll("nav button")];

function filter() {
  const wanted = buttons.filter((button) => button.getAttribute("aria-pressed") === "true");
  const text = search.value.trim().toLowerCase();
  for (const site of document.querySelectorAll("main details")) {
    const statuses = site.dataset.status.split(" ");
    const hasStatus = !wanted.length || wanted.some((button) => statuses.includes(button.value));
    site.hidden = !(hasStatus && site.dataset.find.includes(text));
  }
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    filter();
  });
}
search.addEventListener("input", filter);
