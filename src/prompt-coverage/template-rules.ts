import { MarkTable, type Role, rewriteNodes, type TemplateNode } from '../template/nodes.ts';
import { computeHash } from '../util/text.ts';
import { normalizeRuleText, splitText } from './split-text.ts';

/** A part of an agent's input that can be removed alone: a rule of its prompt, or a tool's description. */
export interface PromptRule {
  /** A hash of the content. The second rule with the same content has the suffix `-2`. */
  key: string;
  /** A placeholder is written as `{{ name }}`. */
  text: string;
  /** The longest part of `text` without a placeholder, to find it in a source file. */
  literal: string;
  /** The last heading before it. */
  section?: string;
  /** Set if the rule is the description of this tool. */
  tool?: string;
}

/** Returns the nodes without the rules in `removedKeys`. */
type NodeBuilder = (removedKeys: Set<string>) => TemplateNode[];

export const computeRuleKey = (...content: string[]): string => computeHash(...content).slice(0, 12);

const listChildren = (node: TemplateNode): TemplateNode[] => [
  ...('body' in node ? node.body : []),
  ...('otherwise' in node ? node.otherwise : []),
];

const listLeaves = (node: TemplateNode): TemplateNode[] =>
  'body' in node ? listChildren(node).flatMap(listLeaves) : [node];

/** Returns whether `node` can be part of a sentence, as a placeholder or a condition around a few words can. */
function isInline(node: TemplateNode): boolean {
  if (node.kind === 'text') return true;
  return listLeaves(node).every(
    (leaf) => leaf.kind === 'print' || (leaf.kind === 'text' && !/[\n.!?。]/.test(leaf.text)),
  );
}

function formatLeaf(node: TemplateNode): string {
  if (node.kind === 'print') return `{{ ${node.value.key.replace(/@[\da-f]{6}\b/g, '')} }}`;
  return node.kind === 'text' ? node.text : '';
}

/** The rules of a compiled template. They are removed from its nodes, so no removal can break the template's syntax. */
export class TemplateRules {
  /** In the template's order, each with a node that is rendered whenever the rule is. */
  readonly entries: { rule: PromptRule; node: TemplateNode }[] = [];
  readonly buildNodes: NodeBuilder;
  private readonly marks = new MarkTable();
  private readonly occurrenceCounts = new Map<string, number>();
  private section?: string;
  private role: Role = 'system';

  constructor(nodes: TemplateNode[]) {
    const buildNodes = this.parseNodes(nodes);
    this.buildNodes = (removedKeys) => rewriteNodes(buildNodes(removedKeys), (node) => [node]);
  }

  private parseNodes(nodes: TemplateNode[]): NodeBuilder {
    const builders: NodeBuilder[] = [];
    let inlineNodes: TemplateNode[] = [];
    for (const node of nodes) {
      if (isInline(node)) inlineNodes.push(node);
      else {
        builders.push(this.parseInlineNodes(inlineNodes), this.parseBlock(node));
        inlineNodes = [];
      }
    }
    builders.push(this.parseInlineNodes(inlineNodes));
    return (removedKeys) => builders.flatMap((buildNodes) => buildNodes(removedKeys));
  }

  private parseBlock(node: TemplateNode): NodeBuilder {
    if (node.kind === 'role') this.role = node.role;
    if (!('body' in node)) return () => [node];
    const buildBody = this.parseNodes(node.body);
    if (!('otherwise' in node)) return (removedKeys) => [{ ...node, body: buildBody(removedKeys) }];
    const buildOtherwise = this.parseNodes(node.otherwise);
    return (removedKeys) => [{ ...node, body: buildBody(removedKeys), otherwise: buildOtherwise(removedKeys) }];
  }

  private parseInlineNodes(nodes: TemplateNode[]): NodeBuilder {
    const text = nodes.map((node) => (node.kind === 'text' ? node.text : this.marks.mark(node))).join('');
    // The placeholders of a user or assistant message hold the run's input, so they stay.
    const shouldKeepPlaceholders = this.role !== 'system';
    const pieces: { nodes: TemplateNode[]; key?: string }[] = [];
    let offset = 0;
    for (const { start, end, isHeading } of splitText(text)) {
      const spanText = text.slice(start, end);
      const spanNodes = this.marks.expand(spanText);
      if (isHeading && !spanText.includes('</')) this.section = this.formatNodes(spanNodes).replace(/^#+ /, '');
      const rule = isHeading ? undefined : this.createRule(spanNodes);
      if (!rule) continue;
      this.entries.push({ rule, node: nodes[0] as TemplateNode });
      pieces.push({ nodes: this.marks.expand(text.slice(offset, start)) }, { nodes: spanNodes, key: rule.key });
      offset = end;
    }
    pieces.push({ nodes: this.marks.expand(text.slice(offset)) });
    return (removedKeys) =>
      pieces.flatMap(({ nodes: pieceNodes, key }) => {
        if (!key || !removedKeys.has(key)) return pieceNodes;
        const placeholders = shouldKeepPlaceholders ? pieceNodes.filter(({ kind }) => kind !== 'text') : [];
        return placeholders.flatMap((node): TemplateNode[] => [node, { kind: 'text', text: '\n' }]);
      });
  }

  private formatNodes(nodes: TemplateNode[]): string {
    return normalizeRuleText(nodes.flatMap(listLeaves).map(formatLeaf).join(''));
  }

  /** Returns undefined if `nodes` have no literal word. */
  private createRule(nodes: TemplateNode[]): PromptRule | undefined {
    const [literal] = nodes
      .flatMap(listLeaves)
      .flatMap((node) => (node.kind === 'text' && /\p{L}/u.test(node.text) ? normalizeRuleText(node.text) : []))
      .sort((left, right) => right.length - left.length);
    if (!literal) return undefined;
    const text = this.formatNodes(nodes);
    const hash = computeRuleKey(text);
    const occurrenceCount = (this.occurrenceCounts.get(hash) ?? 0) + 1;
    this.occurrenceCounts.set(hash, occurrenceCount);
    return { key: occurrenceCount > 1 ? `${hash}-${occurrenceCount}` : hash, text, literal, section: this.section };
  }
}
