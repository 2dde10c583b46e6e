/** The Enter that confirms a word in an input method does not send. Safari marks it only by its key code. */
export function isEnter({ key, shiftKey, isComposing, keyCode }: KeyboardEvent): boolean {
  return key === 'Enter' && !shiftKey && !isComposing && keyCode !== 229;
}

/** The second click of a double-click may land on another button, which has moved under the pointer. */
export function ignoreRepeat(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest('button'))) return;
  event.stopPropagation();
  event.preventDefault();
}
