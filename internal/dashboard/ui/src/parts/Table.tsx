import type { ComponentChildren } from "preact";

export interface Column<T> {
  head: string;
  cell(row: T): ComponentChildren;
  /** Any of "figure", "tools", and "extra" for what a narrow screen does without. */
  look?: string;
}

export interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  keyOf(row: T, index: number): string | number;
  empty?: string;
  /** What is shown across the table under a row, if anything. */
  under?(row: T): ComponentChildren;
}

export const byName = <T extends { name: string }>({ name }: T) => name;

export function Table<T>({ label, columns, rows, keyOf, empty, under }: TableProps<T>) {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ head, look }) => (
              <th key={head} scope="col" class={look}>
                <span>{head}</span>
              </th>
            ))}
          </tr>
        </thead>
        {rows.map((row, index) => {
          const more = under?.(row);
          return (
            <tbody key={keyOf(row, index)}>
              <tr>
                {columns.map(({ head, cell, look }) => (
                  <td key={head} class={look}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
              {more && (
                <tr class="under">
                  <td colSpan={columns.length}>{more}</td>
                </tr>
              )}
            </tbody>
          );
        })}
      </table>
    </div>
  );
}

export function Named({ name, detail }: { name: ComponentChildren; detail?: string }) {
  return (
    <>
      <strong>{name}</strong>
      {detail && <small>{detail}</small>}
    </>
  );
}
