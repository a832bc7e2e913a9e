/* Code that a running service seldom needs, gathered by feature. The kernel maps a binary 64 KiB
   at a time, so unused code that lies between used code would count as the bridge's memory. */
SECTIONS {
  .text.aside : {
    *(.text.*rmcp* .text.*schemars* .text.*codex_bridge3mcp* .text.*codex_bridge..mcp*)
    *(.text.*utoipa* .text.*openapi*)
    *(.text.*3cli5setup* .text.*cli..setup* .text.*3cli6doctor* .text.*3cli7service* .text.*3cli6backup*)
    *(.text.*cliclack* .text.*indicatif* .text.*toml_edit* .text.*clap_complete* .text.*pairing* .text.*guide*)
    *(.text.*regex_automata* .text.*regex_syntax* .text.*aho_corasick* .text.*globset* .text.*6ignore*)
    *(.text.*html5ever* .text.*scraper* .text.*selectors* .text.*cssparser*)
    *(.text.*ZSTD* .text.*HUF_* .text.*FSE_* .text.*[fF]ts[35]* .text.*[rR]tree*)
    *(.text.*jsonwebtoken* .text.*crypto_bigint* .text.*p256* .text.*p384* .text.*_ZN3rsa*)
    *(.text.*_ZN2h2* .text.*h2..*)
    *(.text.*rustls*)
    *(.text.*5codex3app* .text.*codex..app*)
    *(.text.*bluebubbles*)
    *(.text.*sendblue*)
    *(.text.*slack*)
    *(.text.*teams*)
    *(.text.*whatsapp*)
    *(.text.unlikely.* .text.*core..fmt..Debug*)
  }
} INSERT AFTER .text;
