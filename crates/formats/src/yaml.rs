//! YAML that users write.

use serde::de::DeserializeOwned;

/// The error is one line, with the position of the mistake.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let first_line =
        |error: String| error.lines().next().unwrap_or_default().replace("error: ", "");
    serde_saphyr::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| first_line(error.to_string()))
}
