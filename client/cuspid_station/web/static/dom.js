// Building the page. Strings only ever become text nodes, so no name can become markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);
export const words = (name) => name.replaceAll("_", " ");
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const present = (children) => children.flat(Infinity).filter(Boolean);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS(SVG, tag), attributes, children);

export const button = (id, pressed, onclick, attributes, ...children) =>
  html("button", { id, "aria-pressed": pressed, onclick, ...attributes }, children);

/** Replaces an element's content if it differs, and keeps the keyboard's place. */
export function fill(id, ...children) {
  const [part, focused] = [byId(id), document.activeElement];
  const next = build(part.cloneNode(), {}, children);
  if (next.isEqualNode(part)) return;
  part.replaceChildren(...next.childNodes);
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
}
