import { listRootVariables } from '../template/expression.ts';
import { createRuntimeValue, type LazyValue, RuntimeValue, type StaticValue } from './values.ts';

/** The names of one module, class or function call. */
export interface Frame {
  file: string;
  names: Map<string, LazyValue>;
  outer?: () => Frame;
  /** The source of the call being evaluated. It prefixes variable names, to distinguish two calls to one function. */
  caller: string;
}

/** Memoizes `compute`. A value that depends on itself evaluates to the variable `cycleName`. */
export function createLazyValue(compute: LazyValue, cycleName: string): LazyValue {
  let value: StaticValue | undefined;
  return () => {
    if (value === undefined) {
      value = createRuntimeValue(cycleName);
      value = compute();
    }
    return value;
  };
}

export function lookUpName(frame: Frame | undefined, name: string): LazyValue | undefined {
  return frame && (frame.names.get(name) ?? lookUpName(frame.outer?.(), name));
}

/** Returns `value`, renamed to `name` if it depends on run-time variables. */
export function labelComputedValue(value: StaticValue, name: string): StaticValue {
  const hasVariables = value instanceof RuntimeValue && listRootVariables(value.expression).length > 0;
  return hasVariables ? value.withName(name) : value;
}
