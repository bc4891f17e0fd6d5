import { formatInteger } from '../../../util/text.ts';
import { isSeparatedByNovelCount, RULE_SUGGESTION } from '../../messages.ts';
import type { SampleCount } from '../../types.ts';
import type { ChangeView } from '../view.ts';
import { renderAcceptText } from './accept-command.ts';
import { renderChangeFacts } from './change-summary.ts';
import { createElement, type DomContent, renderDisclosure, renderInlineText, renderLink, setChildren } from './dom.ts';
import type { ReviewState } from './review-state.ts';
import { findDecisionHit } from './search.ts';
import { renderDecisionComparison } from './side-by-side.ts';

function renderMeter(name: string, samples: SampleCount | undefined, field: 'changed' | 'novel'): DomContent {
  if (!samples?.draws) return undefined;
  const { [field]: sampleCount = 0, draws } = samples;
  const bar = createElement('i');
  bar.style.width = `${(100 * sampleCount) / draws}%`;
  return [
    createElement('span', 'arm', name),
    createElement('span', 'meter', bar),
    createElement('span', {}, `${formatInteger(sampleCount)}/${formatInteger(draws)}`),
  ];
}

/** Renders a pager over the change's decisions. It moves to the first one that matches the search. */
function renderExamples({ id, decisions }: ChangeView, state: ReviewState): DomContent {
  const { decisionsById, view } = state.suite;
  const members = decisions.flatMap((decisionId) => decisionsById.get(decisionId) ?? []);
  if (members.length === 0) return undefined;
  const [example, position, openLink] = [
    createElement('div', 'example'),
    createElement('span', 'quiet'),
    renderLink('', '', 'Open the conversation'),
  ];
  let exampleIndex = 0;
  function moveExample(offset: number): void {
    exampleIndex = (exampleIndex + offset + members.length) % members.length;
    const decision = members[exampleIndex];
    if (!decision) return;
    setChildren(example, renderDecisionComparison(decision, view, id));
    setChildren(position, `Example ${formatInteger(exampleIndex + 1)} of ${formatInteger(members.length)}`);
    openLink.href = `#${decision.id}`;
  }
  moveExample(0);
  state.subscribe('query', () => {
    const { pattern } = state;
    const hitIndex = pattern ? members.findIndex((member) => findDecisionHit(member, pattern)) : -1;
    if (hitIndex >= 0) moveExample(hitIndex - exampleIndex);
  });
  const showInSuite = (): void => {
    state.resetFilter(id);
    document.querySelector('.suite > header')?.scrollIntoView({ block: 'nearest' });
    document.querySelector<HTMLElement>('.grid [tabindex="0"]')?.focus();
  };
  const pager = members.length > 1 && [
    createElement('button', { ariaLabel: 'Previous example', onclick: () => moveExample(-1) }, '‹'),
    createElement('button', { ariaLabel: 'Next example', onclick: () => moveExample(1) }, '›'),
    position,
  ];
  const findButton = createElement('button', { className: 'link', onclick: showInSuite }, 'Find in the suite');
  return [createElement('div', 'toolbar', pager, createElement('span', 'spring'), openLink, findButton), example];
}

function renderMeters(change: ChangeView, baseName: string): DomContent {
  const renderRows = (caption: string, field: 'changed' | 'novel'): DomContent[] => {
    const meters = [renderMeter(baseName, change.base, field), renderMeter('This PR', change.candidate, field)];
    return meters.some(Boolean) ? [createElement('span', 'caption', caption), meters] : [];
  };
  const isNovel = isSeparatedByNovelCount(change);
  const changedCaption = change.defect === undefined ? 'Fresh samples that differed' : 'Fresh samples with this defect';
  // A group's cards are many, so they show only the count that separates the arms, as the comment does.
  const rows =
    isNovel && change.group
      ? renderRows('Samples with the new decision', 'novel')
      : [
          ...renderRows(changedCaption, 'changed'),
          ...(isNovel ? renderRows('That made the new decision', 'novel') : []),
        ];
  return rows.length > 0 && createElement('div', 'meters note', rows);
}

export function renderChangeCard(change: ChangeView, state: ReviewState, isOpen: boolean): HTMLDetailsElement {
  const { id, title, tone, remarks, accept, rule, output } = change;
  const summary = [
    createElement(
      'div',
      'spring',
      createElement('h3', {}, renderInlineText(title)),
      renderChangeFacts(change, state.suite),
    ),
    renderMeters(change, state.suite.view.baseName),
  ];
  const renderBody = (): DomContent =>
    createElement(
      'div',
      'body',
      renderExamples(change, state),
      remarks.map((remark) => createElement('p', {}, renderInlineText(remark))),
      output && createElement('pre', 'block', output),
      rule && createElement('p', {}, RULE_SUGGESTION),
      rule && createElement('pre', 'block', rule),
      accept && createElement('p', 'accept quiet note', renderAcceptText(accept)),
    );
  return Object.assign(renderDisclosure(summary, renderBody, isOpen), {
    id: `change-${id}`,
    className: `card change ${tone}`,
  });
}
