import { useLayoutEffect, useState } from "preact/hooks";

/** A value that the whole page shares. */
export class Observable<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    this.current = value;
    for (const listener of this.listeners) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    listener(this.current);
    return () => this.listeners.delete(listener);
  }
}

export function useObservable<T>(observable: Observable<T>): T {
  const [, setSeen] = useState(observable.value);
  useLayoutEffect(() => observable.subscribe(setSeen), [observable]);
  return observable.value;
}
