//! The password of an encrypted workbook. It is never an argument, which other users could read in the process list.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use xlcalc::{Limits, Workbook};

use crate::cli::status::{CommandFailure, CommandResult};

const VARIABLE: &str = "XLCALC_PASSWORD";

#[derive(clap::Args)]
pub struct PasswordArgs {
    /// Its first line is the password [default: the variable XLCALC_PASSWORD]
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// The file may be a pipe, so it is read once for all the workbooks.
    #[arg(skip)]
    first_line: OnceLock<io::Result<String>>,
}

fn first_line(path: &Path) -> io::Result<String> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?);
    BufReader::new(text).lines().next().unwrap_or_else(|| Err(io::Error::other("it is empty")))
}

impl PasswordArgs {
    pub fn open(&self, book: &Path, limits: Limits) -> CommandResult<Workbook> {
        let password = match &self.password_file {
            Some(path) => match self.first_line.get_or_init(|| first_line(path)) {
                Ok(line) => Some(line.clone()),
                Err(cause) => {
                    return Err(CommandFailure::unavailable(format!("cannot read {}: {cause}", path.display())));
                }
            },
            None => std::env::var(VARIABLE).ok().filter(|password| !password.is_empty()),
        };
        match password {
            Some(password) => Ok(Workbook::open_with_password(book, &password, limits)?),
            None => Workbook::open_with_limits(book, limits).map_err(CommandFailure::from).map_err(|mut failure| {
                if failure.message.ends_with("needs its password") {
                    failure.message += &format!(": give it with --password-file or in {VARIABLE}");
                }
                failure
            }),
        }
    }
}
