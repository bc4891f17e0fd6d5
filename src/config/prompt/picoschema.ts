// The package is CommonJS: once bundled, its names are there for a static import but not for `await import()`.
export { picoschema } from 'dotprompt';
