import { formatCount } from '../../../util/text.ts';
import type { ChangeView } from '../view.ts';
import { createElement, type DomContent, renderInlineText, renderLink } from './dom.ts';
import type { SuiteIndex } from './suite-index.ts';

/** Renders the status, size, id and cause of `change`. The cause links to its line, if the page shows that. */
export function renderChangeFacts(change: ChangeView, { blamedChangeIds }: SuiteIndex): DomContent {
  const { id, tone, statusText, tier, traces, decisions, cause } = change;
  const isDefect = change.defect !== undefined;
  const facts = [
    tier,
    ...(decisions.length > 0 ? [formatCount(decisions.length, 'decision')] : []),
    ...(traces > 0 ? [formatCount(traces, 'trace')] : []),
  ];
  return createElement(
    'div',
    'facts',
    isDefect && createElement('span', `badge defect ${tone}`, 'defect'),
    // The red badge of a defect implies that it is confirmed.
    !(isDefect && tone === 'bad') && createElement('span', `badge ${tone}`, statusText),
    createElement('span', 'note', facts.join(' · ')),
    createElement('code', {}, id),
    cause &&
      (blamedChangeIds.has(id)
        ? renderLink(`cause-${id}`, '', renderInlineText(cause))
        : createElement('span', {}, renderInlineText(cause))),
  );
}
