/** Shared by the array fields that every replay case keeps. It is not frozen, which would slow `concat` down. */
export const EMPTY_ARRAY: readonly never[] = [];
