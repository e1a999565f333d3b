//! The rows of a table, from CSV as spreadsheets save it.

use csv::StringRecord;
use skep_text::decode::line_at;

use crate::error::Error;
use crate::signature::{Column, Predicate};
use crate::value::{Type, Value};

const SEPARATORS: [u8; 3] = *b",;\t";

impl Predicate {
    /// Takes the rows of a CSV file. A first row that has every label is a header, which says
    /// where each column is. The first row also says whether cells end at `,`, `;` or a tab.
    pub fn fill(&mut self, csv: &str) -> Result<(), Error> {
        let first = |separator| records(csv, separator).next();
        let with_header = SEPARATORS.into_iter().find_map(|separator| {
            let header = first(separator)?;
            Some((separator, Some((self.places(&header)?, width(&header)))))
        });
        // A lone cell may hold any separator, so only a header can settle that.
        let fits = |&separator: &u8| {
            self.columns.len() > 1
                && first(separator).is_some_and(|row| width(&row) == self.columns.len())
        };
        let (separator, header) =
            with_header.unwrap_or((SEPARATORS.into_iter().find(fits).unwrap_or(b','), None));
        let header_is_missing = header.is_none();
        let records = records(csv, separator).skip(header.is_some().into());
        let (places, most) =
            header.unwrap_or(((0..self.columns.len()).collect(), self.columns.len()));
        let row = |record: StringRecord| {
            let start = record.position().map_or(0, |at| at.byte());
            let written = csv[start as usize..].trim_start_matches(['\u{feff}', '\r', '\n']);
            let line = || line_at(csv, csv.len() - written.len()) as u64;
            // Read as a row, a header would leave the columns in an order that it denies.
            if header_is_missing && self.columns.len() > 1 && self.places(&record).is_some() {
                return Err(Error::new(
                    line(),
                    "this row has the labels; remove the lines above it",
                ));
            }
            if record.iter().any(|cell| cell.contains(['\n', '\r'])) && is_never_closed(written) {
                return Err(Error::new(line(), "a quote in this row is never closed"));
            }
            // Read as one cell, such a row would silently match nothing.
            if record.len() == 1 && record[0].contains([';', '\t']) && !written.starts_with('"') {
                let advice =
                    "separate cells with commas, or put quotes round a cell with `;` or a tab";
                return Err(Error::new(line(), advice));
            }
            if width(&record) > most || places.iter().any(|&place| place >= record.len()) {
                let advice = "to leave columns out, start with a row of the labels";
                return Err(Error::new(line(), format!("{}; {advice}", self.arity(record.len()))));
            }
            let cells = places.iter().zip(&self.columns);
            let values = cells.map(|(&place, column)| self.value(column, record[place].as_bytes()));
            values.collect::<Result<_, _>>().map_err(|message| Error::new(line(), message))
        };
        self.rows = Some(records.map(row).collect::<Result<_, _>>()?);
        Ok(())
    }

    /// Where each column is, if this row is a header.
    fn places(&self, row: &StringRecord) -> Option<Vec<usize>> {
        let is_label = |column: &Column, cell: &str| {
            column.label.as_ref().is_some_and(|label| label.eq_ignore_ascii_case(cell))
        };
        let place = |(own, column)| match row.get(own) {
            Some(cell) if is_label(column, cell) => Some(own),
            _ => row.iter().position(|cell| is_label(column, cell)),
        };
        self.columns
            .iter()
            .enumerate()
            .map(place)
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
    }

    fn value(&self, column: &Column, cell: &[u8]) -> Result<Value<'static>, String> {
        let value = match column.kind {
            Type::Text => Some(Value::text(cell)),
            kind => Value::parse(kind, cell),
        };
        value.map(Value::into_owned).ok_or_else(|| self.mismatch(column.kind, cell))
    }
}

/// Whether the row at the start of `text` has an open quote to the very end.
fn is_never_closed(text: &str) -> bool {
    let mut is_quoted = false;
    let ends = text.bytes().any(|byte| {
        is_quoted ^= byte == b'"';
        !is_quoted && matches!(byte, b'\n' | b'\r')
    });
    !ends && is_quoted
}

/// The rows that are not empty.
fn records(csv: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator);
    let records = reader.from_reader(csv.as_bytes()).into_records();
    let records = records.map(|record| record.expect("text in memory is cut only at ASCII"));
    // Excel is told the separator by such a first line. Here the first row tells it.
    let hint = csv.trim_start_matches('\u{feff}').as_bytes();
    let has_hint = matches!(hint, [b's', b'e', b'p', b'=', _, b'\r' | b'\n', ..]);
    records.skip(has_hint.into()).filter(|record| width(record) > 0)
}

/// The number of cells, without the empty ones that a spreadsheet adds at the end.
fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}
