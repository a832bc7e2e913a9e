//! Running for good: the background service, the terminal, backups, the API's description and the manual.

mod arguments;
mod background;
mod backup;
mod description;
mod manual;
mod publishing;
mod terminal;
