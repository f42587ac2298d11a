// Helpers that build and update the page. All text reaches the page as text nodes, and nothing here parses markup.

// fill skips children that are false, empty or undefined, so that a caller can write `condition && child`.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const byId = (id) => document.getElementById(id);

export const code = (text) => html("code", {}, text);

export const faintParagraph = (text) => html("p", { class: "faint" }, text);

export const faintSpan = (text) => html("span", { class: "faint" }, text);

export const pill = ({ label, tone }) => html("span", { class: `pill ${tone}` }, label);

// legend returns a swatch in the colour of a class, followed by a label.
export const legend = (kind, label) => html("span", { class: `key ${kind}` }, label);

// table takes columns of the form {heading, kind}, and rows of the form {attributes, cells}. A kind is a class.
export function table(columns, rows) {
  const cell = (tag, { heading, kind = "" }, content) => html(tag, { class: kind, "data-heading": heading }, content);
  const headings = columns.map((column) => cell("th", column, column.heading));
  const cellsOf = (row) => row.cells.map((content, i) => cell("td", columns[i], content));
  const head = html("tr", {}, headings);
  const body = rows.map((row) => html("tr", row.attributes, cellsOf(row)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

// render gives an element new children. It changes only what differs, so that a selection, the focus and a tooltip
// outlive a refresh. A child with a data-identity stays the same element while its siblings come and go.
export function render(id, ...children) {
  patchChildren(byId(id), html("div", {}, ...children));
}

const identityOf = (node) => node.dataset?.identity;

function patchChildren(parent, model) {
  const wantedNodes = [...model.childNodes];
  const wantedIdentities = new Set(wantedNodes.map(identityOf));
  for (const current of [...parent.childNodes]) {
    if (!wantedIdentities.has(identityOf(current))) {
      current.remove();
    }
  }

  for (const [i, wanted] of wantedNodes.entries()) {
    const current = parent.childNodes[i] ?? null;
    if (current && identityOf(current) === identityOf(wanted)) {
      patchNode(current, wanted);
    } else {
      parent.insertBefore(wanted, current);
    }
  }
  while (parent.childNodes.length > wantedNodes.length) {
    parent.lastChild.remove();
  }
}

function patchNode(current, wanted) {
  if (current.nodeName !== wanted.nodeName) {
    current.replaceWith(wanted);
    return;
  }
  if (current.isEqualNode(wanted)) {
    return;
  }
  if (current.nodeType === Node.TEXT_NODE) {
    current.data = wanted.data;
    return;
  }

  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) {
      current.removeAttribute(name);
    }
  }
  for (const { name, value } of wanted.attributes) {
    current.setAttribute(name, value);
  }
  patchChildren(current, wanted);
}
