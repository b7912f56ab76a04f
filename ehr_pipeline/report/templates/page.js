const FILTERS = ["suite", "model", "approach", "category", "cause"];
const DETAILS = ["question", "gold", "answer", "detail", "judge_reason"];
const FIRST_LIMIT = 30;

const byId = (id) => document.getElementById(id);
const cells = JSON.parse(byId("failed").textContent);
const namesOf = (cell) => FILTERS.map((filter) => cell[filter].toLowerCase());
const names = new Set(cells.flatMap(namesOf));
const texts = cells.map(searchableText);
let limit = FIRST_LIMIT;

// The prompt is left out, since its words are the same in every cell.
function searchableText(cell) {
  const turns = (cell.transcript ?? []).filter(([role]) => role !== "system" && role !== "user");
  const fields = [...FILTERS, ...DETAILS, "question_id", "tier"].map((field) => cell[field]);
  return [...fields, ...turns.map(([, text]) => text)].join(" ").toLowerCase();
}

function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// A word that is the whole name of a model, approach, category or cause finds only the cells of that name.
function matches(cell, index, words) {
  const isChosen = FILTERS.every((filter) => [cell[filter], ""].includes(byId(filter).value));
  return isChosen && words.every((word) => (names.has(word) ? namesOf(cell) : texts[index]).includes(word));
}

function show() {
  const typed = byId("search").value.trim().toLowerCase();
  const words = names.has(typed) ? [typed] : typed.split(/\s+/);
  const found = cells.filter((cell, index) => matches(cell, index, words));
  byId("count").textContent = `${found.length} of ${cells.length}`;
  byId("listed").textContent = found.length > limit ? `The first ${limit} are listed.` : "";
  byId("more").hidden = found.length <= limit;
  byId("cells").replaceChildren();
  for (const cell of found.slice(0, limit)) {
    const box = add(byId("cells"), "details", "");
    const patients = cell.tier && `${cell.tier.toLocaleString("en")} patients`;
    const score = cell.y !== undefined && `score ${cell.y}`;
    const cause = cell.cause !== "not recorded" && cell.cause;
    add(box, "summary", [cell.question_id, cell.model, cell.approach, patients, score, cause].filter(Boolean).join(" · "));
    for (const name of ["category", ...DETAILS]) {
      if (cell[name]) add(box, "p", `${name.replace("_", " ")}: ${cell[name]}`).className = "quiet";
    }
    for (const [role, text] of cell.transcript ?? []) add(box, "pre", `${role}: ${text}`);
  }
}

function showAfresh() {
  limit = FIRST_LIMIT;
  show();
}

const links = [...document.querySelectorAll("a[data-model]")];
for (const filter of FILTERS) {
  const values = new Set([...cells.map((cell) => cell[filter]), ...links.map((link) => link.dataset[filter])]);
  for (const value of [...values].filter(Boolean).sort()) {
    add(byId(filter), "option", value).value = value;
    names.add(value.toLowerCase());
  }
  byId(filter).addEventListener("change", showAfresh);
}
for (const link of links) {
  link.addEventListener("click", () => {
    for (const filter of FILTERS) byId(filter).value = link.dataset[filter] ?? "";
    // The choice of suite is hidden where there is only one.
    if (byId("suite").parentElement.hidden) byId("suite").value = "";
    byId("search").value = "";
    showAfresh();
  });
}
byId("search").addEventListener("input", showAfresh);
byId("more").addEventListener("click", () => {
  limit *= 3;
  show();
});

// Not every browser lets a style sheet open a table for printing.
let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open]):not(#cells details)")];
  for (const details of closed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of closed) details.open = false;
});
show();
