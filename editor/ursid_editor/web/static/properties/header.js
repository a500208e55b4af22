// The open asset's header, as the panel's fields read and change it.
//
// A path is a list of keys. An item of a list stands in it as `{name, nth}`.

import { problemsOf } from "/shared/api.js";
import { createContext, useContext, useLayoutEffect, useRef, useState } from "/shared/preact.js";
import { change } from "../buffers.js";
import { complain, store, useProjectData } from "../store.js";

export const Header = createContext();

export const useHeader = () => useContext(Header);

// A half-typed header can have anything for a name.
const nameOf = (item) => String(item.name ?? "");

const isNamed = (item, name) => nameOf(item).toLowerCase() === name.toLowerCase();

const at = (data, path) =>
  path.reduce(
    (place, step) =>
      typeof step === "string" ? place?.[step] : place?.filter?.((item) => isNamed(item, step.name))[step.nth ?? 0],
    data,
  );

/** `header` is null for a file that holds no asset. A `refusal` is why the last change was not made. */
export function useHeaderOf(file) {
  const answer = useProjectData("properties", { file });
  const [data, setData] = useState();
  const [refusal, setRefusal] = useState();
  const pending = useRef(0);
  // An answer from between two changes would show the second one undone.
  useLayoutEffect(() => void (pending.current || setData(answer.data)), [answer.data]);

  /** Resolves to whether the changes were made. */
  async function send(...changes) {
    pending.current++;
    try {
      const after = await change("properties", { file: data.file, changes });
      // A renamed item keeps its row, and the changes that wait behind this one find it.
      for (const { path, value } of changes) if (path.at(-1) === "name" && path.at(-2)?.name) path.at(-2).name = value;
      setData(after);
      setRefusal();
      return true;
    } catch (error) {
      if (store.file === file) setRefusal(problemsOf(error));
      else complain(error);
      return false;
    } finally {
      pending.current--;
    }
  }

  /** The change that gives a key this value. A key that would only repeat what holds without it is removed. */
  function setting(path, value, { unsaid = "", ...more } = {}) {
    const isNeedless = value === "" || value === (at(data.defaults, path) ?? unsaid);
    return isNeedless ? { do: "remove", path } : { do: "set", path, value, ...more };
  }

  const header = data && {
    ...data,
    send,
    setting,
    value: (path) => at(data.values, path),
    ownValue: (path) => at(data.own, path),
    isDefault: (path) => at(data.own, path) === undefined && at(data.values, path) !== undefined,
    set: (...given) => send(setting(...given)),
    add: (path, value, more) => send({ do: "add", path, value, ...more }),
    remove: (path) => send({ do: "remove", path }),
  };
  return { answer: { ...answer, data }, header, refusal };
}

/** For each item of a list, the object that stands for it in a path. It is the same each time, so it is a key too. */
export function useItems(list) {
  const known = useRef([]);
  const names = (Array.isArray(list) ? list : []).map(nameOf);
  known.current = names.map((name, index) => {
    const nth = names.slice(0, index).filter((other) => other === name).length;
    return known.current.find((item) => item.name === name && item.nth === nth) ?? { name, nth };
  });
  return known.current;
}

export const isTrue = (value) => String(value).toLowerCase() === "true";

export const listOf = (value) => [value ?? []].flat();

/** Those that the header declares, and then the others that are known. */
export const columnNames = (header) => [
  ...listOf(header.values.columns).map(nameOf),
  ...header.columns.filter((column) => !column.is_declared).map(({ name }) => name),
];
