// The kinds of asset that can be added.

export const KINDS = [
  { kind: "sql", icon: "assets", title: "SQL", about: "A query that becomes a table" },
  { kind: "python", icon: "api", title: "Python", about: "A function that returns rows" },
  { kind: "seed", icon: "sheet", title: "Seed", about: "A CSV file in the project" },
  { kind: "sensor", icon: "radar", title: "Sensor", about: "Waits until data is there" },
];
