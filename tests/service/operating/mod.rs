//! Running for good: the background service, the terminal, backups and the API's description.

mod background;
mod backup;
mod description;
mod publishing;
mod terminal;
