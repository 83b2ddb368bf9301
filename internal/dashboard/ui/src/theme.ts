import { useLayoutEffect, useState } from "preact/hooks";

const key = "weir.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export type Theme = ReturnType<typeof useTheme>;

/** The theme follows the system's, unless the reader has chosen the other one. */
export function useTheme() {
  const [chosen, choose] = useState(localStorage.getItem(key));
  const [usual, setUsual] = useState(systemTheme);
  useLayoutEffect(() => {
    const follow = () => setUsual(systemTheme());
    system.addEventListener("change", follow);
    return () => system.removeEventListener("change", follow);
  }, []);
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
    if (chosen) localStorage.setItem(key, chosen);
    else localStorage.removeItem(key);
  }, [chosen]);
  const other = (chosen ?? usual) === "dark" ? "light" : "dark";
  return { other, toggle: () => choose(other === usual ? null : other) };
}
