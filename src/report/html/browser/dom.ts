import { formatInteger, sanitizeLogText } from '../../../util/text.ts';

export type DomContent = Node | string | false | undefined | DomContent[];

type TagMap = HTMLElementTagNameMap;

/** Appends `child` to `parent`. A string always becomes a text node, never markup. */
export function appendChildren(parent: Element, child: DomContent): void {
  if (Array.isArray(child)) for (const item of child) appendChildren(parent, item);
  else if (child) parent.append(typeof child === 'string' ? sanitizeLogText(child) : child);
}

export function setChildren(parent: Element, ...children: DomContent[]): void {
  parent.replaceChildren();
  appendChildren(parent, children);
}

/** Creates an element. `properties` is an object of properties, or a class name. */
export function createElement<Tag extends keyof TagMap>(
  tag: Tag,
  properties: string | Partial<TagMap[Tag]> = {},
  ...children: DomContent[]
): TagMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  appendChildren(element, children);
  return element;
}

/** Renders `text`, with each span between backticks as `<code>`, unless `renderCode` returns content for it. */
export function renderInlineText(text: string, renderCode?: (code: string) => DomContent): DomContent {
  return text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? renderCode?.(part) || createElement('code', {}, part) : part));
}

export function renderLink(fragment: string, className: string, ...children: DomContent[]): HTMLAnchorElement {
  return createElement('a', { href: `#${fragment}`, className }, children);
}

export function renderSection(title: string, ...children: DomContent[]): HTMLElement {
  return createElement('section', { id: title.toLowerCase() }, createElement('h2', {}, title), children);
}

/** Renders a disclosure whose content is built when it is first opened. */
export function renderDisclosure(summary: DomContent, content: () => DomContent, open = false): HTMLDetailsElement {
  const summaryElement = createElement('summary', {}, summary);
  summaryElement.onclick = (event) => {
    // A drag that selects text in the summary ends in a click. A key press has a `detail` of 0.
    const selection = getSelection();
    if (event.detail === 1 && selection?.toString() && summaryElement.contains(selection.anchorNode))
      event.preventDefault();
  };
  const details = createElement('details', { open }, summaryElement, open && content());
  if (!open) details.addEventListener('toggle', () => appendChildren(details, content()), { once: true });
  return details;
}

/** Renders the first `pageSize` items, and a button that doubles the number shown. */
export function renderPagedList<Item>(
  items: Item[],
  pageSize: number,
  noun: string,
  renderItem: (item: Item) => DomContent,
): HTMLElement {
  const list = createElement('div', 'items');
  const button = createElement('button', { className: 'more', onclick: () => showUpTo(2 * shownCount) });
  let shownCount = 0;
  function showUpTo(end: number): void {
    appendChildren(list, items.slice(shownCount, end).map(renderItem));
    shownCount = end;
    button.hidden = shownCount >= items.length;
    setChildren(button, `Show more ${noun} (${formatInteger(Math.max(items.length - shownCount, 0))} left)`);
  }
  showUpTo(pageSize);
  return createElement('div', 'paged', list, button);
}
