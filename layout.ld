/* Code that a running service seldom needs, gathered by feature, with the least needed last. The kernel
   maps a binary 64 KiB or more at a time, so unused code between used code would count as the bridge's memory. */
SECTIONS {
  .text.aside : {
    *(.text.*__path_* .text.*fts3Hash* .text.*fts3Find* .text.*Fts[35]Init* .text.*RtreeInit*)
    *(.text.*..private..de* .text.*5serde7private*)
    *(.text.unlikely.* .text.*core..fmt..Debug*)
    *(.text.*rustls* .text.*webpki* .text.*_ZN4ring*)
    *(.text.*bluebubbles*)
    *(.text.*sendblue*)
    *(.text.*slack*)
    *(.text.*whatsapp*)
    *(.text.*teams*)
    *(.text.*jsonwebtoken* .text.*crypto_bigint* .text.*_ZN3rsa*)
    *(.text.*4sort6stable* .text.*4sort8unstable* .text.*4sort6shared5pivot* .text.*smallsort12sort*)
    *(.text.*[fF]ts[35]* .text.*[rR]tree* .text.*codex_bridge6memory*)
    *(.text.*5codex3app* .text.*codex..app* .text.*7rollout* .text.*..rollout* .text.*5codex7catalog*)
    *(.text.*6actors8activity* .text.*actors..activity* .text.*_ZN5infer* .text.*_ZN3cfb*)
    *(.text.*rmcp* .text.*schemars* .text.*codex_bridge3mcp* .text.*codex_bridge..mcp*)
    *(.text.*6server4pool* .text.*server..pool*)
    *(.text.*utoipa* .text.*openapi*)
    *(.text.*3cli5setup* .text.*cli..setup* .text.*3cli6doctor* .text.*3cli7service* .text.*3cli6backup*)
    *(.text.*3cli6output* .text.*3cli6memory* .text.*3cli9authority* .text.*3cli11completions* .text.*cli..service*)
    *(.text.*8settings5draft* .text.*help_template* .text.*textwrap* .text.*_ZN3tar*)
    *(.text.*cliclack* .text.*indicatif* .text.*toml_edit* .text.*clap_complete* .text.*pairing* .text.*guide*)
    *(.text.*regex_automata* .text.*regex_syntax* .text.*aho_corasick* .text.*globset* .text.*6ignore*)
    *(.text.*html5ever* .text.*scraper* .text.*selectors* .text.*cssparser*)
    *(.text.*ZSTD* .text.*HUF_* .text.*FSE_*)
    *(.text.*p256* .text.*p384* .text.*curve25519* .text.*primeorder* .text.*_ZN3der* .text.*pkcs8* .text.*sha512*)
    *(.text.*backtrace_rs* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*miniz_oxide* .text.*icu_*)
    *(.text.*_ZN2h2* .text.*h2..*)
  }
} INSERT AFTER .text;
