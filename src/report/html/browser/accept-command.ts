import { createElement, type DomContent, renderInlineText, setChildren } from './dom.ts';

const ACCEPT_COMMAND_PATTERN = /^\/?replaygate accept [\w .:-]+$/;
const COPIED_LABEL_DURATION_MS = 2000;

function renderCopyableCommand(command: string): DomContent {
  const code = createElement('code', {}, command);
  const button = createElement('button', { className: 'copy', ariaLive: 'polite', onclick: copyCommand }, 'Copy');
  async function copyCommand(): Promise<void> {
    try {
      await navigator.clipboard.writeText(command);
      setChildren(button, 'Copied');
    } catch {
      // The clipboard is unavailable over plain HTTP, and the user may deny access to it.
      getSelection()?.selectAllChildren(code);
      setChildren(button, 'Press Ctrl+C');
    }
    setTimeout(() => setChildren(button, 'Copy'), COPIED_LABEL_DURATION_MS);
  }
  return createElement('span', 'command', code, button);
}

/** Renders `sentence` as `renderInlineText` does, with a copy button after each accept command. */
export function renderAcceptText(sentence: string): DomContent {
  return renderInlineText(sentence, (code) => ACCEPT_COMMAND_PATTERN.test(code) && renderCopyableCommand(code));
}
