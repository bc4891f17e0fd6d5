/** The elements that a phrase may span, as it does across a word diff. */
const INLINE_SELECTOR = 'ins, del, code, b';
/** The page's own labels, which are not searched. */
const LABEL_SELECTOR = 'mark, button, select, header, h4, .label, .badge, .caption, .note';
const MAX_MARKS_PER_BLOCK = 200;

/** Wraps each match of `pattern` in the concatenated text of `nodes` in `<mark>` elements. */
function markMatches(nodes: Text[], pattern: RegExp): void {
  const spans: [start: number, end: number][] = [];
  const text = nodes.map(({ data }) => data).join('');
  for (const { index, 0: match } of text.matchAll(new RegExp(pattern, 'gi'))) {
    if (spans.push([index, index + match.length]) === MAX_MARKS_PER_BLOCK) break;
  }
  // From the end, so that splitting a node leaves the earlier offsets valid.
  spans.reverse();
  let offset = 0;
  for (const node of nodes) {
    const nodeLength = node.length;
    for (const [start, end] of spans) {
      if (end <= offset || start >= offset + nodeLength) continue;
      if (end - offset < node.length) node.splitText(end - offset);
      const hit = node.splitText(Math.max(start - offset, 0));
      const mark = document.createElement('mark');
      hit.replaceWith(mark);
      mark.append(hit);
    }
    offset += nodeLength;
  }
}

/** Replaces the marks under `root` with those of `pattern`. */
export function highlightMatches(root: Element, pattern: RegExp | undefined): void {
  const marks = root.querySelectorAll('mark');
  for (const mark of marks) mark.replaceWith(...mark.childNodes);
  if (marks.length > 0) root.normalize();
  if (!pattern) return;
  const nodes: Text[] = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) nodes.push(walker.currentNode as Text);
  for (const [block, blockNodes] of Map.groupBy(nodes, (node) =>
    node.parentElement?.closest(`:not(${INLINE_SELECTOR})`),
  )) {
    if (!block?.closest(LABEL_SELECTOR)) markMatches(blockNodes, pattern);
  }
}

/** Highlights the pattern from `getPattern` in content that is added under `root` later, such as a lazy disclosure's. */
export function watchAddedContent(root: Element, getPattern: () => RegExp | undefined): void {
  const observer = new MutationObserver((records) => {
    const pattern = getPattern();
    if (!pattern) return;
    const targets = records.flatMap(({ target, addedNodes }) =>
      [...addedNodes].map((node) => (node instanceof Element ? node : target)),
    );
    for (const target of new Set(targets)) {
      // An element that has a mark is highlighted already.
      if (target instanceof Element && target.isConnected && !target.matches('mark, :has(mark)'))
        highlightMatches(target, pattern);
    }
    observer.takeRecords();
  });
  observer.observe(root, { childList: true, subtree: true });
}
