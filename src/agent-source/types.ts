import type { Project } from '../config/project.ts';
import type { FileSource } from '../git/file-source.ts';
import type { AgentSource } from './collect.ts';
import type { ReferenceGraph } from './reference-graph.ts';
import type { Definition } from './syntax/definition.ts';

export interface SourceArm {
  files: FileSource;
  project: Project;
}

export interface AnalyzedArm extends SourceArm {
  graph: ReferenceGraph;
  source: AgentSource;
}

export interface DefinitionPair {
  before?: Definition;
  after?: Definition;
}
