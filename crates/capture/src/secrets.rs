//! The secrets in the command lines that other tools, or an earlier release, have stored.

use journal::secrets::{mask_text, mask_words};

use crate::{Cause, Process};

impl Process {
    /// In its own, and in those that tables quote: an untraced child's, and a workload's.
    pub fn mask_secrets(&mut self) {
        mask_words(&mut self.info.command);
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
