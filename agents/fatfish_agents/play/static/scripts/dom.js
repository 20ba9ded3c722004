// Building and updating elements. Text only ever becomes text nodes, so a name can never become markup.

const byId = (id) => document.getElementById(id);
const range = (count) => [...Array(count).keys()];

/** Return an element. Attributes and children that are null, undefined or false are left out. */
function html(tag, attributes, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS(byId("artwork").namespaceURI, tag), attributes, children);
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** Return the names whose values are true, as a class attribute. */
function classes(names) {
  return Object.keys(names).filter((name) => names[name]).join(" ");
}

/** What buttons can do, by name. Each script adds its own. */
const commands = {};

/** Return the attributes that make a click run a command. */
function does(command, argument) {
  return { "data-do": command, "data-with": JSON.stringify(argument) };
}

function button(label, command, attributes = {}) {
  return html("button", { id: command, ...does(command), ...attributes }, label);
}

/** Return a link that looks like a button. Without an address it is disabled. */
function link(label, href, attributes = {}) {
  return html("a", { class: "button", href, "aria-disabled": !href && "true", ...attributes }, label);
}

/** Give an element new children. What has not changed stays, and so keeps its focus and scroll position. */
function fill(id, ...children) {
  update(byId(id), html("div", {}, children));
}

function update(parent, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, index) => {
    const present = parent.childNodes[index];
    if (!present) {
      parent.append(child);
    } else if (present.isEqualNode(child)) {
      return;
    } else if (isSameElement(present, child)) {
      for (const name of present.getAttributeNames()) if (!child.hasAttribute(name)) present.removeAttribute(name);
      for (const { name, value } of child.attributes) present.setAttribute(name, value);
      update(present, child);
    } else {
      present.replaceWith(child);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** An element with another `data-key` counts as new, which starts its animation again. */
function isSameElement(one, other) {
  if (!(one instanceof Element) || one.nodeName !== other.nodeName) return false;
  return one.id === other.id && one.dataset.key === other.dataset.key;
}
