import { posix } from 'node:path';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { truncateText } from '../util/text.ts';
import type { Expression } from './expression.ts';
import { checkLength, createStepCounter, LimitError } from './limits.ts';
import type { MarkTable, TemplateNode } from './nodes.ts';

/** A template's text and the file that contains it. */
export interface TemplateSource {
  file: string;
  text: string;
  /** The line of the file on which the text starts, where that is known. */
  line?: number;
}

/** The state that all template languages share while one prompt is compiled. */
export class TemplateCompiler {
  readonly marks: MarkTable;
  private readonly readFile: (path: string) => string | undefined;
  readonly countStep = createStepCounter();
  private totalLength = 0;

  constructor(marks: MarkTable, readFile: (path: string) => string | undefined) {
    this.marks = marks;
    this.readFile = readFile;
  }

  /**
   * Returns the first of `names` that exists in the directory of `parent` or an ancestor. The application's own search
   * path is set in code, so it is unknown.
   */
  findPartial(names: string[], parent: TemplateSource): TemplateSource {
    for (let directory = posix.dirname(parent.file); ; directory = posix.dirname(directory)) {
      for (const file of names.map((name) => posix.join(directory, name))) {
        const text = file === parent.file && names.length > 1 ? undefined : this.readFile(file);
        if (text !== undefined) return { file, text, line: 1 };
      }
      if (directory === '.')
        throw new UserError(
          parent.file,
          `the partial "${names[0]}" is not in this file's directory or a parent directory`,
          'Correct its name, or add the file.',
        );
    }
  }

  /** Returns the nodes that print `value`. A conditional expression becomes an `if` node. */
  compileOutput(value: Expression): TemplateNode[] {
    const [test, body, otherwise] = value.args;
    if (value.op === 'choice' && test && body && otherwise) {
      return [{ kind: 'if', test, body: this.compileOutput(body), otherwise: this.compileOutput(otherwise) }];
    }
    return typeof value.value === 'string' ? this.marks.expand(value.value) : [{ kind: 'print', value }];
  }

  /** Runs `parse` within the length limit, and converts its syntax errors to a `UserError` located in `source`. */
  compileSource(source: TemplateSource, language: string, parse: () => TemplateNode[]): TemplateNode[] {
    this.totalLength += source.text.length;
    checkLength(this.totalLength);
    try {
      return parse();
    } catch (error) {
      if (error instanceof UserError || error instanceof LimitError || error instanceof RangeError) throw error;
      const line = /(?:on line| -) (\d+)/.exec(getErrorMessage(error))?.[1];
      const problem =
        error instanceof TypeError ? 'a tag or block is not closed' : getErrorMessage(error).split('\n').at(-1);
      throw new UserError(
        line && source.line ? `${source.file}:${source.line + Number(line) - 1}` : source.file,
        `this cannot be read as ${language} (${truncateText(problem ?? '', 200)})`,
        'Fix the template syntax. If the text is sent literally, add `template: none` to the agent.',
      );
    }
  }
}
