//! The secrets in a database that is shown or merged as it is: those in its processes' command
//! lines, and in their environments, which AMD's tools store.

use journal::secrets::{mask_text, mask_words};
use rusqlite::{Connection, Result, params};
use serde::Deserialize;
use serde_json::Value;

use super::suffixes;

struct Edit {
    statement: String,
    row: i64,
    text: String,
}

pub fn are_in(database: &Connection) -> bool {
    edits(database).is_ok_and(|edits| !edits.is_empty())
}

pub fn mask(database: &Connection) -> Result<()> {
    // Else the old text stays in the file's free space.
    database.execute_batch("PRAGMA secure_delete = ON")?;
    for Edit { statement, row, text } in edits(database)? {
        database.execute(&statement, params![text, row])?;
    }
    Ok(())
}

fn edits(database: &Connection) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for suffix in suffixes(database)? {
        let table = format!("rocpd_info_process{suffix}");
        for column in ["command", "environment", "extdata"] {
            let sql = format!("SELECT id, {column} FROM {table} WHERE typeof({column}) = 'text'");
            let Ok(mut select) = database.prepare(&sql) else { continue };
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                if let Some(text) = masked(&String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?)) {
                    let statement = format!("UPDATE {table} SET {column} = ? WHERE id = ?");
                    edits.push(Edit { statement, row: row.get(0)?, text });
                }
            }
        }
    }
    Ok(edits)
}

/// `None` if it has no secret.
fn masked(cell: &str) -> Option<String> {
    let Ok(stored) = serde_json::from_str::<Value>(cell) else {
        return Some(mask_text(cell)).filter(|masked| masked != cell);
    };
    let mut value = stored.clone();
    mask_value("", &mut value);
    (value != stored).then(|| value.to_string())
}

fn mask_value(key: &str, value: &mut Value) {
    if let Ok(mut words) = Vec::<String>::deserialize(&*value) {
        mask_words(&mut words);
        *value = words.into();
        return;
    }
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| mask_value(key, value)),
        Value::Array(values) => values.iter_mut().for_each(|value| mask_value("", value)),
        Value::String(text) => {
            let masked = mask_text(&format!("{key}={text}"));
            *text = masked.split_once('=').map_or(&*masked, |(_, text)| text).into();
        }
        _ => {}
    }
}
