//! The cells that `--get` asks for.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use xlcalc::{Value, Workbook};

use crate::cli::status::CommandResult;
use crate::cli::{output, values};

/// The answer to one `--get`.
pub struct RequestedCells<'a> {
    reference: &'a str,
    width: usize,
    values: Vec<Value>,
}

impl<'a> RequestedCells<'a> {
    pub fn read(book: &Workbook, reference: &'a str) -> CommandResult<Self> {
        Ok(Self { reference, width: book.shape(reference)?.1.max(1), values: book.values(reference)? })
    }

    pub fn print(&self, book: &Workbook) {
        if self.values == [Value::Blank] && book.formula(self.reference).is_ok_and(|formula| formula.is_some()) {
            say!("{} = (not calculated)", self.reference);
        } else if let ([Value::Blank], Ok(cell)) = (&self.values[..], book.label(self.reference)) {
            say!("{} = ({cell} is empty)", self.reference);
        } else if let [value] = self.values.as_slice() {
            say!("{} = {}", self.reference, values::shown(value));
        } else {
            say!("{} =", self.reference);
            output::table("", &[], self.values.chunks(self.width).map(|row| row.iter().map(values::shown).collect()));
        }
    }

    pub fn print_bare(&self) {
        self.values.chunks(self.width).for_each(|row| output::fields(row.iter().map(values::exact)));
    }
}

/// One value, or a list of rows.
impl Serialize for RequestedCells<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.values.as_slice() {
            [value] => value.serialize(serializer),
            all => serializer.collect_seq(all.chunks(self.width)),
        }
    }
}

/// The answers as one object, with their references as its keys.
pub fn by_reference<S: Serializer>(all: &[RequestedCells], serializer: S) -> Result<S::Ok, S::Error> {
    all.iter().map(|requested| (requested.reference, requested)).collect::<BTreeMap<_, _>>().serialize(serializer)
}
