//! The choices that the proof is free to make. Each is sound, and none proves all that the others do.

/// Which loads are taken for a value that is known already.
///
/// Knowing less can prove more, since a pointer that merely equals an object does not depend on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reloads {
    /// All that can be, and a weak store of an object that is not being freed yields that object.
    All,
    /// Those of private slots, and those that repeat a load of their own block.
    Near,
    /// Those of private slots, and those that the input counts.
    Counted,
    /// Those of private slots.
    Slots,
}

#[derive(Clone, Copy)]
pub struct Tactic {
    pub reloads: Reloads,
    /// Nothing is known of a place on the stack that has several stores.
    pub forgets_variables: bool,
    /// Between two instructions of both sides, what only the input does comes first.
    pub input_first: bool,
    /// A name that lives on past a phi keeps the spare references that its own releases need.
    pub keeps_spare: bool,
}

impl Tactic {
    /// The one that proves nearly every result.
    pub const FIRST: Self =
        Self { reloads: Reloads::All, forgets_variables: false, input_first: false, keeps_spare: false };

    /// What to try when that fails: each other choice alone, and then all together.
    pub fn others() -> impl Iterator<Item = Self> {
        let choices = [
            Self::FIRST,
            Self { forgets_variables: true, ..Self::FIRST },
            Self { input_first: true, ..Self::FIRST },
            Self { keeps_spare: true, ..Self::FIRST },
            Self { forgets_variables: true, input_first: true, keeps_spare: true, ..Self::FIRST },
        ];
        let with = |choice| {
            [Reloads::All, Reloads::Near, Reloads::Counted, Reloads::Slots]
                .map(|reloads| Self { reloads, ..choice })
        };
        choices.into_iter().flat_map(with).skip(1)
    }
}
