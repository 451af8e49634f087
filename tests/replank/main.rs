//! replank from the outside: its binary, and its pipelines on the twin.
#![expect(clippy::disallowed_methods, reason = "tests set up real files, processes and servers")]
