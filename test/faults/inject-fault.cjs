// Preloaded with --require. Kills the CLI during write number KILL_AT_WRITE, or raises CRASH during a model request.
const fs = require('node:fs');
const { KILL_AT_WRITE, CRASH } = process.env;

let writeCount = 0;
let isNested = false;
for (const name of KILL_AT_WRITE ? ['writeFileSync', 'appendFileSync', 'renameSync'] : []) {
  const original = fs[name];
  fs[name] = (path, data, ...rest) => {
    if (isNested) return original(path, data, ...rest);
    const isLast = ++writeCount === Number(KILL_AT_WRITE);
    isNested = true;
    try {
      if (!isLast) return original(path, data, ...rest);
      if (name !== 'renameSync') original(path, data.slice(0, Math.floor(data.length / 4)));
      process.kill(process.pid, 'SIGKILL');
    } finally {
      isNested = false;
    }
  };
}
require('node:module').syncBuiltinESMExports();

require('node:diagnostics_channel').subscribe('http.client.request.start', () => {
  if (CRASH === 'rejection') Promise.reject(new Error('a bug'));
  if (CRASH === 'exception')
    setImmediate(() => {
      throw new Error('a bug');
    });
});
