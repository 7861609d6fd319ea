// Builds and updates the page's elements. All text goes in as text, never as markup.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves an unchanged text alone, so that it stays selected and is not read out again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** One child for each item, in order. A child lives as long as its key, and so keeps the focus. */
export function showList(parent, items, keyOf, make, update = () => {}) {
  const focused = document.activeElement;
  const keys = items.map((item) => String(keyOf(item)));
  const wanted = new Set(keys);
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.dataset.key)) kept.set(child.dataset.key, child);
    else child.remove();
  }
  items.forEach((item, place) => {
    const child = kept.get(keys[place]) ?? make(item);
    child.dataset.key = keys[place];
    update(child, item);
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
  if (document.activeElement !== focused && focused?.isConnected) focused.focus({ preventScroll: true });
}
