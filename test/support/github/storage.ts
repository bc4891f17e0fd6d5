const ARTIFACTS = 'POST /twirp/github.actions.results.api.v1.ArtifactService';
const CACHE = '/cache/{scope}/_apis/artifactcache';

/**
 * The Actions cache and the artifact store. A run writes cache entries for its own scope, and reads those and `main`'s.
 * The scope `command` can only read.
 */
export function createStorageRoutes({ caches, artifacts, getRunId }) {
  const getById = (list, id) => list[Number(id) - 1];
  const appendBytes = (entry, raw) => {
    entry.bytes = Buffer.concat([entry.bytes, raw]);
  };
  return {
    [`GET ${CACHE}/cache`]({ scope, query, url }) {
      for (const searchedScope of [scope, 'main']) {
        const entries = caches.filter(
          (entry) => entry.isCommitted && entry.scope === searchedScope && entry.version === query.version,
        );
        for (const prefix of query.keys.split(',')) {
          const match = entries.findLast(({ key }) => key.startsWith(prefix));
          if (match) return { body: { cacheKey: match.key, archiveLocation: `${url.origin}/stored/${match.id}` } };
        }
      }
      return { status: 204 };
    },
    [`POST ${CACHE}/caches`]({ scope, body }) {
      if (scope === 'command') return { status: 403, body: { message: 'cache write denied' } };
      caches.push({ ...body, scope, id: caches.length + 1, bytes: Buffer.alloc(0) });
      return { status: 201, body: { cacheId: caches.length } };
    },
    [`PATCH ${CACHE}/caches/{id}`]({ id, raw }) {
      appendBytes(getById(caches, id), raw);
      return { status: 204 };
    },
    [`POST ${CACHE}/caches/{id}`]({ id }) {
      getById(caches, id).isCommitted = true;
      return { status: 204 };
    },
    'GET /stored/{id}': ({ id }) => ({ body: getById(caches, id).bytes }),

    [`${ARTIFACTS}/CreateArtifact`]({ body, url }) {
      artifacts.push({ name: body.name, runId: getRunId(), bytes: Buffer.alloc(0) });
      return { body: { ok: true, signed_upload_url: `${url.origin}/account/container/${artifacts.length}` } };
    },
    'PUT /account/container/{id}'({ id, query, raw }) {
      if (query.comp === 'block') appendBytes(getById(artifacts, id), raw);
      return { status: 201 };
    },
    [`${ARTIFACTS}/FinalizeArtifact`]: ({ body }) => ({
      body: { ok: true, artifact_id: String(artifacts.findIndex(({ name }) => name === body.name) + 1) },
    }),
    'GET /account/container/{id}': ({ id }) => ({
      body: getById(artifacts, id).bytes,
      headers: { 'content-type': 'application/zip' },
    }),
  };
}
