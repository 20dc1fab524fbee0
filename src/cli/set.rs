//! The inputs and settings to change before calculating.

use xlcalc::{Value, Workbook};

use crate::cli::options::assignment;
use crate::cli::output;
use crate::cli::status::CommandResult;

#[derive(clap::Args)]
pub struct SetArgs {
    /// Type a value or =FORMULA into a cell, range or name first. Repeats
    #[arg(long, value_name = "REF=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// How formulas read and write text, such as de-DE [default: en-US]
    #[arg(long, value_name = "TAG")]
    locale: Option<String>,
    /// Iterate circular references, although the file does not ask for it
    #[arg(long)]
    iterate: bool,
}

impl SetArgs {
    /// Gives a warning for each edit that looks like a slip.
    pub fn apply(&self, book: &mut Workbook) -> CommandResult<Vec<String>> {
        if let Some(tag) = &self.locale {
            book.set_locale(tag)?;
        }
        if self.iterate {
            book.iterate_cycles();
        }
        let mut warnings = Vec::new();
        for (reference, text) in &self.set {
            let before = CellContents::of(book, reference);
            book.enter(reference, text)?;
            if let Some(slip) = before.and_then(|before| before.slip(book, reference, text)) {
                warnings.push(format!("--set {reference}={text}: {} {slip}", book.label(reference)?));
            }
        }
        Ok(warnings)
    }

    /// For a command that does not put the warnings in its report.
    pub fn apply_and_warn(&self, book: &mut Workbook) -> CommandResult<()> {
        self.apply(book)?.iter().for_each(|slip| output::warn(slip));
        Ok(())
    }
}

enum CellContents {
    Formula,
    Constant(Value),
}

impl CellContents {
    /// `None` unless `reference` is one cell.
    fn of(book: &Workbook, reference: &str) -> Option<Self> {
        Some(match book.formula(reference).ok()? {
            Some(_) => Self::Formula,
            None => Self::Constant(book.value(reference).ok()?),
        })
    }

    /// What is odd about a cell that held this, now that `text` has been typed into it.
    fn slip(self, book: &Workbook, reference: &str, text: &str) -> Option<&'static str> {
        use CellContents::{Constant, Formula};
        let is_bare_address = || {
            let own = format!("!{}", reference.trim().replace('$', "").to_uppercase());
            book.sheet_names().count() > 1 && book.label(reference).is_ok_and(|label| label.ends_with(&own))
        };
        match (self, Self::of(book, reference)?) {
            (_, Formula | Constant(Value::Blank)) => None,
            (Formula, _) => Some("loses its formula"),
            (Constant(Value::Number(_)), Constant(Value::Text(_))) if !text.starts_with('\'') => {
                Some("held a number, and now holds text")
            }
            (Constant(Value::Text(_)), Constant(Value::Number(_))) => Some("held text, and now holds a number"),
            (Constant(Value::Blank), _) if is_bare_address() => {
                Some("was empty; an address without a sheet is on the first sheet")
            }
            _ => None,
        }
    }
}
