// All text reaches the page as text nodes. Nothing here parses markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const faint = (text) => html("p", { class: "faint" }, text);

// A column is [heading, class]. A row is its attributes, then its cells.
export function table(columns, rows) {
  const cell = (tag) => (content, i) => html(tag, { class: columns[i][1] ?? "" }, content);
  return html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([heading]) => heading).map(cell("th")))),
    html("tbody", {}, rows.map(([attributes, ...cells]) => html("tr", attributes, cells.map(cell("td"))))));
}

// show changes only what differs, so that a selection, the focus and a tooltip outlive a refresh.
export function show(id, ...children) {
  mend(byId(id), html("div", {}, ...children));
}

function mend(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((next, i) => {
    const node = parent.childNodes[i];
    if (!node) {
      parent.append(next);
    } else if (node.nodeName !== next.nodeName) {
      node.replaceWith(next);
    } else if (node.nodeType === Node.TEXT_NODE) {
      if (node.data !== next.data) node.data = next.data;
    } else if (!node.isEqualNode(next)) {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) node.setAttribute(name, value);
      mend(node, next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
