//! The command lines that an earlier release stored in tables, with their secrets.

use journal::secrets::mask_text;

use crate::{Cause, Process};

impl Process {
    /// That of a child which ran without the collector, and that of a workload.
    pub fn mask_quoted_commands(&mut self) {
        let (strings, tables) = (&mut self.strings, &mut self.tables);
        let untraced = strings.find(Cause::UntracedChild.label());
        let command = strings.find("command");
        let losses = tables.losses.iter_mut().filter(|loss| Some(loss.cause) == untraced);
        let properties = tables.properties.iter_mut().filter(|it| Some(it.key) == command);
        for text in losses.map(|loss| &mut loss.message).chain(properties.map(|it| &mut it.value)) {
            *text = strings.intern(&mask_text(&strings[*text]));
        }
    }
}
