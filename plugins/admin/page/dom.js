// Making and updating elements. A string only ever becomes a text node or an attribute's value, never markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const code = (text) => html("code", {}, text);
const note = (text) => text && html("small", {}, text);
const toned = (tone, text) => html("span", {class: tone}, text);

// `parts` maps each class to its share of `whole`.
function bar(parts, whole) {
  return html("div", {class: "bar", "aria-hidden": true}, Object.entries(parts).map(([name, size]) => {
    const part = html("span", {class: name});
    part.style.width = `${whole ? (100 * size) / whole : 0}%`;
    return part;
  }));
}

// Gives `parent` these children but keeps the nodes that are the same, so that a refresh spares the reader's
// selection, and a screen reader's place.
function update(parent, ...children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  wanted.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) update(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
