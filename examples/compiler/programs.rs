//! The bundled programs.

/// Names and sources.
pub const ALL: [(&str, &str); 6] = [
    ("trees", include_str!("programs/trees.rc")),
    ("search", include_str!("programs/search.rc")),
    ("lists", include_str!("programs/lists.rc")),
    ("sort", include_str!("programs/sort.rc")),
    ("queens", include_str!("programs/queens.rc")),
    ("evaluator", include_str!("programs/evaluator.rc")),
];
