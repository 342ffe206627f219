// Keeps elements in line with a description of them, so that focus and selected text outlast an update.
// Text only ever becomes text nodes and attribute values.

/**
 * @typedef {Object<string, string | number | boolean | undefined | Function>} Attributes
 * @typedef {{tag: string, attributes: Attributes, children: (Shape | string)[]}} Shape
 * @typedef {Shape | string | false | null | undefined | Content[]} Content
 */

const svgTags = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();

/**
 * Describes an element. The attribute "data-key" keeps it the same element when its neighbours change.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Content[]} children
 * @returns {Shape}
 */
export function h(tag, attributes, ...children) {
  return { tag, attributes, children: flatten(children) };
}

/** @param {Content[]} content @returns {(Shape | string)[]} */
function flatten(content) {
  return content.flatMap((child) => (Array.isArray(child) ? flatten(child) : child || []));
}

/** @param {Element} parent @param {Content[]} content */
export function render(parent, ...content) {
  const unused = [...parent.childNodes];
  const nodes = flatten(content).map((child) => {
    const at = unused.findIndex((node) => fits(node, child));
    const node = at < 0 ? create(child) : unused.splice(at, 1)[0];
    update(node, child);
    return node;
  });
  unused.forEach((node) => node.remove());
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) {
      parent.insertBefore(node, parent.childNodes[i] ?? null);
    }
  });
}

/** @param {Node} node @param {Shape | string} child @returns {boolean} */
function fits(node, child) {
  if (typeof child === "string") {
    return node.nodeType === Node.TEXT_NODE;
  }
  const shape = shapes.get(node);
  return shape?.tag === child.tag && shape.attributes["data-key"] === child.attributes["data-key"];
}

/** @param {Shape | string} child @returns {ChildNode} */
function create(child) {
  if (typeof child === "string") {
    return document.createTextNode("");
  }
  return svgTags.has(child.tag) ? document.createElementNS("http://www.w3.org/2000/svg", child.tag) : document.createElement(child.tag);
}

/** @param {ChildNode} node @param {Shape | string} child */
function update(node, child) {
  if (typeof child === "string") {
    if (node.nodeValue !== child) {
      node.nodeValue = child;
    }
    return;
  }
  const before = shapes.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...child.attributes })) {
    if (before[name] !== child.attributes[name]) {
      setAttribute(/** @type {HTMLElement} */ (node), name, child.attributes[name]);
    }
  }
  shapes.set(node, child);
  render(/** @type {Element} */ (node), child.children);
}

/** @param {HTMLElement} element @param {string} name @param {Attributes[string]} value */
function setAttribute(element, name, value) {
  if (name === "onclick") {
    element.onclick = /** @type {() => void} */ (value);
  } else if (name.startsWith("--")) {
    element.style.setProperty(name, String(value ?? ""));
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}
