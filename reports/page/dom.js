// Users' text reaches the page only through `element`, as text nodes.

/** Children may be nested in lists; those that are null, undefined or false are left out. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) node.append(child);
  }
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}

export const note = (...text) => element("p", { className: "note" }, text);

export function section(id, title, ...children) {
  const node = element("section", { id }, element("h2", {}, title), children);
  return document.querySelector("main").appendChild(node);
}

export function halfSection(...contents) {
  return Object.assign(section(...contents), { className: "half" });
}

/** `minor` has the positions of the columns that a narrow screen leaves out. */
export function table(headings, rows, minor = []) {
  const row = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell, column) => element(tag, minor.includes(column) ? { className: "minor" } : {}, cell)),
    );
  const body = element(
    "table",
    {},
    row("th", headings),
    rows.map((cells) => row("td", cells)),
  );
  return element("div", { className: "scroll" }, body);
}

/** Makes objects of rows. */
export const unpack = (rows, names) =>
  rows.map((row) => Object.fromEntries(names.map((name, column) => [name, row[column]])));

export const swatch = (color) => element("span", { className: "swatch", style: `background: ${color}` });

/** Calls `onChange` with the position of the choice. */
export function menu(label, choices, chosen, onChange) {
  const options = choices.map((text, position) => element("option", { selected: position === chosen }, text));
  const select = element(
    "select",
    { onchange: () => onChange(select.selectedIndex), ariaLabel: label },
    options,
  );
  return element("label", {}, `${label} `, select);
}

export const controls = (...children) => element("div", { className: "controls" }, children);

/** `figures` are pairs of a name and a value. */
export function showVerdict({ name, passed, sentence, diagnosis = [], figures = [], notes = [] }) {
  const verdict = element("span", { className: "verdict" }, passed ? "Passed" : "Failed");
  const figure = ([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value));
  document.querySelector("main").append(
    element(
      "header",
      { className: passed ? "passed" : "" },
      element("h1", {}, verdict, " ", name),
      element("p", {}, sentence),
      diagnosis.length > 0 &&
        element(
          "ul",
          { className: "diagnosis" },
          diagnosis.map((line) => element("li", {}, line)),
        ),
      element("dl", {}, figures.filter(Boolean).map(figure)),
      notes.map((text) => note(text)),
    ),
  );
}

export function showScenario({ file, text }, caption, command) {
  section(
    "scenario",
    "The scenario",
    note(caption),
    command && element("pre", { id: "command" }, command),
    element(
      "details",
      {},
      element("summary", {}, `${file}, with every value stated`),
      element("pre", {}, text || "It is not in the folder."),
    ),
  );
}
