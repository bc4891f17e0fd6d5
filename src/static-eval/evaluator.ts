import { createMemberAccess, parseVariablePath } from '../template/expression.ts';
import { createStepCounter } from '../template/limits.ts';
import { joinTexts } from '../template/operations.ts';
import { VariableStore } from '../template/variable-store.ts';
import { UserError } from '../util/errors.ts';
import { stringifyJson } from '../util/json.ts';
import { computeHash, truncateText } from '../util/text.ts';
import { type CallArguments, callFunction, callMethod, getNamedArguments } from './builtins.ts';
import type { DefinitionScope } from './definitions.ts';
import { createLazyValue, type Frame, labelComputedValue, lookUpName } from './frames.ts';
import { isLiteral } from './literals.ts';
import { invalidateMember } from './mutations.ts';
import { applyOperator } from './operators.ts';
import {
  type CodeExpression,
  flattenStatements,
  hasReturn,
  listAssignedNames,
  listQuotedWords,
  type SourceParser,
  type Statement,
} from './syntax.ts';
import {
  createRuntimeValue,
  FunctionValue,
  getMemberValue,
  type LazyValue,
  ObjectValue,
  RuntimeValue,
  type StaticValue,
  type TextBuilder,
  toTemplateExpression,
} from './values.ts';

/** Evaluates names in source code statically. No code from the repository is executed. */
export class Evaluator {
  private readonly parse: SourceParser;
  private readonly readFile: (path: string) => string | undefined;
  readonly textBuilder: TextBuilder;
  readonly countStep = createStepCounter();
  readonly imports = new WeakSet<LazyValue>();
  readonly scopes = new Set<DefinitionScope>();
  private readonly modules = new Map<string, ObjectValue>();
  private readonly activeFunctions = new Set<CodeExpression>();

  constructor(parse: SourceParser, readFile: (path: string) => string | undefined, textBuilder: TextBuilder) {
    this.parse = parse;
    this.readFile = readFile;
    this.textBuilder = textBuilder;
  }

  loadModule(file: string, text: string): ObjectValue {
    const known = this.modules.get(file);
    if (known) return known;
    const members = new ObjectValue(new Map());
    this.modules.set(file, members);
    const body = this.parse(text, file);
    this.scopes.add({ parameters: [], body });
    this.executeStatements(body, { file, names: members.entries, caller: '' });
    return members;
  }

  private executeBody(statements: Statement[], frame: Frame): { result?: LazyValue; locals: ObjectValue } {
    const result = this.executeStatements(statements, frame);
    return { result, locals: new ObjectValue(frame.names) };
  }

  /** Binds the names that `statements` assign in `frame`, and returns their return value. */
  private executeStatements(statements: Statement[], frame: Frame): LazyValue | undefined {
    for (const [index, statement] of statements.entries()) {
      this.countStep();
      if (statement.kind === 'import') this.bindImport(statement, frame);
      else if (statement.kind === 'mutate') this.applyMutations([statement], frame);
      else if (statement.kind === 'return') return this.deferExpression(statement.code, frame);
      else if (statement.kind === 'assign') {
        const value = this.deferExpression(statement.code, frame);
        const name = frame.caller + statement.name;
        frame.names.set(
          statement.name,
          createLazyValue(() => labelComputedValue(value(), name), name),
        );
      } else if (statement.kind === 'loop') {
        if (hasReturn(statement)) return () => createRuntimeValue(statement.source);
        this.executeLoop(statement, frame);
        this.applyMutations([statement], frame);
      } else {
        const rest = hasReturn(statement) ? statements.slice(index + 1) : undefined;
        const result = this.executeBranch(statement, frame, rest);
        if (rest) return result;
        this.applyMutations([statement], frame);
      }
    }
    return undefined;
  }

  private applyMutations(statements: Statement[], frame: Frame): void {
    for (const statement of flattenStatements(statements)) {
      if (statement.kind !== 'mutate') continue;
      this.countStep();
      const getPrevious = lookUpName(frame, statement.variable);
      const name = frame.caller + statement.variable;
      if (getPrevious)
        frame.names.set(
          statement.variable,
          createLazyValue(() => invalidateMember(getPrevious(), statement.path, name), name),
        );
    }
  }

  /** Returns a lazy value for `code` that captures the current bindings of the names in it. */
  private deferExpression(code: CodeExpression, frame: Frame): LazyValue {
    this.countStep(code.source.length / 1000);
    const names = new Map<string, LazyValue>();
    for (const word of code.kind === 'function' || code.kind === 'class'
      ? []
      : (code.source.match(/[\p{L}_$][\p{L}\d_$]*/gu) ?? [])) {
      const known = frame.names.get(word);
      if (known) names.set(word, known);
    }
    return createLazyValue(() => this.evaluateExpression(code, { ...frame, names, outer: () => frame }), code.source);
  }

  private executeBranch(statement: Statement & { kind: 'if' }, frame: Frame, rest: Statement[] = []): LazyValue {
    this.countStep(frame.names.size / 100);
    const test = this.deferExpression(statement.test, frame);
    const [body, otherwise] = [statement.body, statement.otherwise].map((statements) => {
      const names = new Map(frame.names);
      return { result: this.executeStatements([...statements, ...rest], { ...frame, names }), names };
    });
    const createChoice = (
      name: string,
      getBodyValue?: LazyValue,
      getOtherwiseValue?: LazyValue,
      getPrevious?: LazyValue,
    ) => {
      const getUnsetValue = () => createRuntimeValue(name);
      return createLazyValue(
        () =>
          this.chooseBranch(
            test(),
            statement.test.source,
            getBodyValue ?? getUnsetValue,
            getOtherwiseValue ?? getUnsetValue,
            name,
            getPrevious,
          ),
        name,
      );
    };
    for (const name of listAssignedNames([statement, ...rest])) {
      frame.names.set(
        name,
        createChoice(name, body?.names.get(name), otherwise?.names.get(name), frame.names.get(name)),
      );
    }
    return createChoice(`${frame.caller}result`, body?.result, otherwise?.result);
  }

  private chooseBranch(
    test: StaticValue,
    condition: string,
    body: LazyValue,
    otherwise: LazyValue,
    source: string,
    getPrevious?: LazyValue,
  ): StaticValue {
    const expression = toTemplateExpression(test, condition);
    const isTrue = new VariableStore(new Map()).getTruth(expression);
    if (isTrue !== undefined) return isTrue ? body() : otherwise();
    return this.textBuilder.mergeBranches(expression, body(), otherwise(), source, getPrevious?.());
  }

  /**
   * Binds the names that the loop assigns. Appended text is one variable, whose name includes a hash of the loop's
   * source.
   */
  private executeLoop({ source, body }: Statement & { kind: 'loop' }, frame: Frame): void {
    for (const name of listAssignedNames(body)) {
      const getPrevious = frame.names.get(name);
      const isAppended = flattenStatements(body).some(
        (inner) => inner.kind === 'assign' && inner.code.source.startsWith(`${name} + `),
      );
      const getFinalValue = (): StaticValue => {
        if (!isAppended) return createRuntimeValue(frame.caller + name);
        const start = getPrevious?.();
        const digest = computeHash(
          source.replace(/\s+/g, ''),
          typeof start === 'string' ? '' : this.extractLiteralText(start),
        ).slice(0, 6);
        const appended = new RuntimeValue(parseVariablePath(name), digest).withName(frame.caller + name);
        return typeof start === 'string' ? start + this.textBuilder.formatValue(appended, name) : appended;
      };
      frame.names.set(name, createLazyValue(getFinalValue, name));
    }
  }

  private findModule(paths: string[] = []): ObjectValue | undefined {
    for (const file of paths) {
      const text = this.readFile(file);
      if (text !== undefined) return this.loadModule(file, text);
    }
    return undefined;
  }

  /** Binds the imported names lazily, so that a module is read only if one of its names is used. */
  private bindImport({ name, paths, exported, submodule }: Statement & { kind: 'import' }, { names }: Frame): void {
    const find = (): StaticValue => {
      const module = this.findModule(paths);
      const value = module && exported !== undefined ? getMemberValue(module, exported) : module;
      return value ?? this.findModule(submodule) ?? createRuntimeValue(name);
    };
    const entries = name === '*' ? (this.findModule(paths)?.entries ?? []) : [[name, find] as const];
    for (const [local, value] of entries) {
      const imported = createLazyValue(value, local);
      this.imports.add(imported);
      names.set(local, imported);
    }
  }

  private extractLiteralText(value: StaticValue | undefined): string {
    if (value === undefined || value instanceof RuntimeValue || value instanceof FunctionValue) return '';
    return stringifyJson(this.textBuilder.toJson(value, this.countStep)).replace(/\ufdd0\d+\ufdd1/g, '');
  }

  /**
   * Returns a run-time value for code that cannot be evaluated. Its digest covers the string literals in the code and
   * in the constants that it references, because they are prompt text.
   */
  private createOpaqueValue({ source }: CodeExpression, frame: Frame, members?: ObjectValue): RuntimeValue {
    const constants = source.match(/\b[A-Z][A-Z\d_]+\b/g) ?? [];
    const literalTexts = constants
      .map((name) => this.extractLiteralText(lookUpName(frame, name)?.()))
      .filter((text) => text.includes(' '));
    if (/\b(join|map)\(/.test(source)) literalTexts.push(...listQuotedWords(source));
    const digest = literalTexts.length > 0 ? computeHash(...literalTexts).slice(0, 6) : '';
    return new RuntimeValue(parseVariablePath(source), digest, members).withName(frame.caller + source);
  }

  private evaluateExpression(code: CodeExpression, frame: Frame): StaticValue {
    const value = this.computeValue(code, frame);
    this.countStep(1 + (typeof value === 'string' ? value.length / 1000 : 0));
    return value;
  }

  private computeValue(code: CodeExpression, frame: Frame): StaticValue {
    switch (code.kind) {
      case 'value':
        return code.value as StaticValue;
      case 'name':
        return (lookUpName(frame, code.name) ?? (() => createRuntimeValue(code.name)))();
      case 'text':
        return joinTexts(code.parts.map((part) => this.evaluateAsText(part, frame)));
      case 'list':
        return code.items.map((item) => this.evaluateExpression(item, frame));
      case 'object':
        return this.evaluateObject(code, frame);
      case 'member': {
        const owner = this.evaluateExpression(code.owner, frame);
        if (owner instanceof RuntimeValue)
          return new RuntimeValue(createMemberAccess(owner.expression, code.key), owner.digest);
        return getMemberValue(owner, code.key) ?? this.createOpaqueValue(code, frame);
      }
      case 'call':
        return this.evaluateCall(code, frame);
      case 'operator': {
        const operands = code.args.map((arg) => this.evaluateExpression(arg, frame));
        return applyOperator(code, operands, this.textBuilder, this.countStep) ?? this.createOpaqueValue(code, frame);
      }
      case 'choice': {
        const [body, otherwise] = [this.deferExpression(code.body, frame), this.deferExpression(code.otherwise, frame)];
        return this.chooseBranch(
          this.evaluateExpression(code.test, frame),
          code.test.source,
          body,
          otherwise,
          code.source,
        );
      }
      case 'function':
        return new FunctionValue((args, caller) =>
          this.enterFunction(code, args, { ...frame, outer: () => frame, caller }),
        );
      case 'invalid':
        throw new UserError(
          code.getLocation(),
          `invalid Python in ${stringifyJson(truncateText(code.source, 60))}`,
          'Fix the syntax of this statement.',
        );
      case 'class':
        return this.executeBody(code.body, { ...frame, names: new Map(), outer: () => frame }).locals;
      default:
        return this.createOpaqueValue(code, frame);
    }
  }

  private evaluateAsText(code: CodeExpression, frame: Frame): string {
    const value = this.evaluateExpression(code, frame);
    const isStructure = typeof value === 'object' && !isLiteral(value) && !(value instanceof RuntimeValue);
    return this.textBuilder.formatValue(isStructure ? this.createOpaqueValue(code, frame) : value, code.source);
  }

  private evaluateObject(code: CodeExpression & { kind: 'object' }, frame: Frame): StaticValue {
    const entries = new Map<string, LazyValue>();
    for (const [key, item] of code.entries) {
      const spread = key === undefined ? this.evaluateExpression(item, frame) : undefined;
      if (key !== undefined)
        entries.set(
          key,
          createLazyValue(() => this.evaluateExpression(item, frame), key),
        );
      else if (spread instanceof ObjectValue) for (const entry of spread.entries) entries.set(...entry);
      else return this.createOpaqueValue(code, frame, new ObjectValue(entries));
    }
    return new ObjectValue(entries);
  }

  private enterFunction(
    code: CodeExpression & { kind: 'function' },
    args: CallArguments,
    frame: Frame,
  ): ReturnType<FunctionValue['call']> {
    this.scopes.add(code);
    const parameterValues = code.parameters.map(
      (name, index) => [name, () => args.get(name) ?? args.get(index) ?? createRuntimeValue(name)] as const,
    );
    const { result, locals } = this.executeBody(code.body, { ...frame, names: new Map(parameterValues) });
    if (this.activeFunctions.has(code)) return { locals };
    this.activeFunctions.add(code);
    const value = result?.();
    this.activeFunctions.delete(code);
    return { result: value, locals };
  }

  private evaluateCall(code: CodeExpression & { kind: 'call' }, frame: Frame): StaticValue {
    const { callee } = code;
    const args: CallArguments = new Map(
      [...code.args.entries(), ...code.named].map(([key, arg]) => [key, this.evaluateExpression(arg, frame)]),
    );
    const name = callee.kind === 'member' ? callee.key : callee.source;
    const known =
      callFunction(name, args, this.textBuilder) ??
      (callee.kind === 'member'
        ? callMethod(this.evaluateExpression(callee.owner, frame), name, args, this.textBuilder)
        : undefined);
    if (known !== undefined) return known;
    const target = this.evaluateExpression(callee, frame);
    const result =
      target instanceof FunctionValue ? target.call(args, args.size > 0 ? `${code.source}: ` : '').result : undefined;
    // A helper that returns text is part of the prompt; one that fetches data is not.
    const isPromptText = typeof result === 'string' || Array.isArray(result);
    return isPromptText
      ? result
      : this.createOpaqueValue(code, frame, result instanceof ObjectValue ? result : getNamedArguments(args));
  }
}
