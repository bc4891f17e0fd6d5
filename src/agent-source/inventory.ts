import type { Project } from '../config/project.ts';
import type { FileSource } from '../git/file-source.ts';
import { getLineRanges, type LineRange } from './changes.ts';
import { collectAgentSource, collectDependencies } from './collect.ts';
import { createFileFilter } from './file-filter.ts';
import { SignatureMatcher } from './matcher.ts';
import { createTextSearch, ReferenceGraph } from './reference-graph.ts';
import { isReplayedInFull } from './replay-coverage.ts';
import { listFiles, readAllTexts, readTexts } from './revision-files.ts';
import { listBoundReferences, type RequestSignature } from './signature.ts';
import { getLanguage, ModuleParser } from './syntax/parse.ts';
import type { AnalyzedArm } from './types.ts';

/** A definition of an agent's source. */
export interface SourceEntry {
  file: string;
  name: string;
  ranges: LineRange[];
  /** `partly-replayed`: an edit is untested if it leaves the config's values the same, or no scenario executes it. */
  status: 'replayed' | 'partly-replayed' | 'watched';
}

/** The source of each agent in `signatures`, by the agent's name. */
export async function listAgentSources(
  files: FileSource,
  project: Project,
  signatures: Map<string, RequestSignature>,
): Promise<Map<string, SourceEntry[]>> {
  const { isEligible, isIncluded } = createFileFilter(project);
  const objectIds = listFiles(files);
  const allFiles = new Set([...objectIds.keys(), ...project.sources.keys()]);
  const sourceFiles = [...allFiles].filter((file) => getLanguage(file) && isEligible(file));
  const parser = new ModuleParser();
  await parser.loadParsers(sourceFiles);
  const sourceTexts = await readAllTexts(files, sourceFiles, objectIds);
  const graph = new ReferenceGraph(
    {
      files: allFiles,
      sourceTexts,
      searchTexts: createTextSearch(sourceTexts),
      isEligible,
      readTexts: (paths) => readTexts(files, paths),
    },
    parser,
  );
  const promptFiles = [...allFiles].filter((file) => /\.(md|txt|j2|jinja2?|hbs|prompty?)$/.test(file));
  return new Map(
    Array.from(signatures, ([agent, signature]) => {
      const source = collectAgentSource(graph, {
        matcher: new SignatureMatcher(signature),
        boundReferences: listBoundReferences(project).filter((reference) => reference.agent === agent),
        boundTexts: project.sources,
        changedFiles: promptFiles,
        includedFiles: [...allFiles].filter(isIncluded),
      });
      const arm: AnalyzedArm = { files, project, graph, source };
      const evaluated = collectDependencies(graph, source.bound);
      const entries = [...source.definitions]
        .filter(({ kind }) => kind !== 'import')
        .map((definition): SourceEntry => {
          const { file, name } = definition;
          const isRead = evaluated.has(definition) && project.sources.has(file);
          const status = !isRead ? 'watched' : isReplayedInFull(definition, arm) ? 'replayed' : 'partly-replayed';
          return { file, name, ranges: getLineRanges(graph, definition), status };
        });
      return [
        agent,
        entries.sort((a, b) =>
          a.file === b.file ? (a.ranges[0]?.startLine ?? 0) - (b.ranges[0]?.startLine ?? 0) : a.file < b.file ? -1 : 1,
        ),
      ];
    }),
  );
}
