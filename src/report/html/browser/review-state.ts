import type { ChangeView, DecisionOutcome } from '../view.ts';
import { compileQuery, findDecisionHit, findMatchingText, listChangeTexts } from './search.ts';
import type { IndexedDecision, SuiteIndex } from './suite-index.ts';

export type Facet = DecisionOutcome | 'unprotected';
export type Direction = 1 | -1;

type StateTopic = 'query' | 'filter' | 'position';

export interface DecisionFilter {
  query: string;
  /** A decision passes if it has any of these, or if the set is empty. */
  facets: Set<Facet>;
  /** A change's id, or empty. */
  change: string;
}

export function hasFacet({ outcome, isUnprotected }: IndexedDecision, facet: Facet): boolean {
  return facet === 'unprotected' ? !!isUnprotected : outcome === facet;
}

/** The filter, and the reviewer's position among the decisions. */
export class ReviewState {
  readonly suite: SuiteIndex;
  filter: DecisionFilter = { query: '', facets: new Set(), change: '' };
  /** Undefined if the query is blank. */
  pattern: RegExp | undefined;
  /** The changes whose own text, or one of whose decisions, matches the query. */
  foundChanges: Set<ChangeView>;
  /** The decisions that pass the filter if its facets are ignored, in the order of the grid. */
  unfacetedMatches: IndexedDecision[];
  /** The decisions that pass the whole filter. */
  matches: Set<IndexedDecision>;
  /** The decision that was shown last. It outlasts the drawer. */
  position: IndexedDecision | undefined;
  private foundDecisions: IndexedDecision[];
  private readonly listeners: Record<StateTopic, (() => void)[]> = { query: [], filter: [], position: [] };

  constructor(suite: SuiteIndex) {
    this.suite = suite;
    this.foundChanges = new Set(suite.view.changes);
    this.foundDecisions = suite.decisions;
    this.unfacetedMatches = suite.decisions;
    this.matches = new Set(suite.decisions);
  }

  /** Calls `listener` now, and after each update of `topic`. */
  subscribe(topic: StateTopic, listener: () => void): void {
    this.listeners[topic].push(listener);
    listener();
  }

  updateFilter(update: Partial<DecisionFilter>): void {
    if (update.query !== undefined && update.query !== this.filter.query) this.runQuery(update.query);
    this.filter = { ...this.filter, ...update };
    const [facets, changeId] = [[...this.filter.facets], this.filter.change];
    this.unfacetedMatches = this.foundDecisions.filter(
      ({ changes }) => !changeId || changes.some(({ id }) => id === changeId),
    );
    this.matches = new Set(
      this.unfacetedMatches.filter((match) => facets.length === 0 || facets.some((facet) => hasFacet(match, facet))),
    );
    // Stepping from a position outside the new filter would skip the matches before it.
    if (this.position && !this.matches.has(this.position)) this.setPosition(undefined);
    this.notifyListeners('filter');
  }

  /** Clears the filter, and then shows only the decisions of the change `changeId`, unless that is empty. */
  resetFilter(changeId = ''): void {
    this.updateFilter({ query: '', facets: new Set(), change: changeId });
  }

  setPosition(decision: IndexedDecision | undefined): void {
    this.position = decision;
    this.notifyListeners('position');
  }

  /** Returns the match after (1) or before (-1) the position, in the order of the grid. */
  findAdjacentDecision(direction: Direction): IndexedDecision | undefined {
    return this.findAdjacentMatch(this.suite.decisions, direction);
  }

  /** Returns the adjacent match that belongs to a change. Changes are visited one by one, most severe first. */
  findAdjacentMember(direction: Direction): IndexedDecision | undefined {
    const { decisions, members } = this.suite;
    if (!this.position || this.position.change) return this.findAdjacentMatch(members, direction);
    return this.findAdjacentMatch(decisions, direction, ({ change }) => !!change);
  }

  /** Returns the first match of the adjacent change, skipping the other decisions of the current one. */
  findAdjacentChange(direction: Direction): IndexedDecision | undefined {
    const currentChange = this.position?.change;
    if (!currentChange) return this.findAdjacentMember(direction);
    const adjacent = this.findAdjacentMatch(this.suite.members, direction, ({ change }) => change !== currentChange);
    return adjacent && this.listMatchingMembers().find(({ change }) => change === adjacent.change);
  }

  listMatchingMembers(): IndexedDecision[] {
    return this.suite.members.filter((member) => this.matches.has(member));
  }

  private notifyListeners(topic: StateTopic): void {
    for (const listener of this.listeners[topic]) listener();
  }

  private findAdjacentMatch(
    order: IndexedDecision[],
    direction: Direction,
    predicate: (decision: IndexedDecision) => boolean = () => true,
  ): IndexedDecision | undefined {
    const startIndex = this.position ? order.indexOf(this.position) : direction > 0 ? -1 : order.length;
    for (let index = startIndex + direction; ; index += direction) {
      const decision = order[index];
      if (!decision || (this.matches.has(decision) && predicate(decision))) return decision;
    }
  }

  private runQuery(query: string): void {
    const { view, decisions } = this.suite;
    const pattern = compileQuery(query);
    const namedChanges = new Set(
      view.changes.filter((change) => !pattern || findMatchingText(listChangeTexts(change), pattern)),
    );
    this.pattern = pattern;
    this.foundDecisions = decisions.filter(
      (decision) =>
        !pattern || decision.changes.some((change) => namedChanges.has(change)) || findDecisionHit(decision, pattern),
    );
    this.foundChanges = new Set([...namedChanges, ...this.foundDecisions.flatMap(({ changes }) => changes)]);
    this.notifyListeners('query');
  }
}
