// Text goes into the page only as text nodes, since names come from untrusted files.

function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Its `id` lets it keep the focus when it is made again. */
function button(id: string, label: string, onclick: () => void, className = ""): HTMLButtonElement {
  return element("button", { id, type: "button", onclick, className }, label);
}

/** An empty container is hidden. */
function fill(id: string, children: (Node | string)[]): void {
  byId(id).replaceChildren(...children);
  byId(id).hidden = children.length === 0;
}

function save(name: string, content: Uint8Array | string): void {
  const LONGEST_SAVE_MS = 60_000;
  const href = URL.createObjectURL(new Blob([content as BlobPart]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), LONGEST_SAVE_MS);
}
