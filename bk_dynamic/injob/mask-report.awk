# Copies a JUnit report with {redacted:NAME} in place of each secret, as masking.py does in a journal.
# The status is 3 if the report holds none.

BEGIN {
  listed = "*_PASSWORD,*_SECRET,*_TOKEN,*_PRIVATE_KEY,*_SSH_KEY,*_ACCESS_KEY,*_SECRET_KEY,*_CONNECTION_STRING,*_API_KEY"
  listed = listed "," ENVIRON["BUILDKITE_REDACTED_VARS"]
  gsub(/ /, "", listed); gsub(/\*/, ".*", listed); gsub(/\?/, ".", listed); gsub(/,+$/, "", listed); gsub(/,+/, "|", listed)
  for (code = 1; code < 256; code++) percent[sprintf("%c", code)] = sprintf("%%%02X", code)
  for (name in ENVIRON) {
    if (name !~ "^(" listed ")$" && !index(ENVIRON["BUILDKITE_SECRETS_CONFIG"], "\"environment_variable\":\"" name "\"")) continue
    lines = split(ENVIRON[name], line, /\r?\n/)
    for (n = 1; n <= lines; n++) {
      if (length(line[n]) < 6) continue
      add_spellings(line[n], name)
      add_spellings(quoted = replaced(line[n], "\\", "\\\\"), name) # As a message quotes it.
      add_spellings(replaced(quoted, "\"", "\\\""), name)
    }
  }
}

# As it is, in a URL, and as each writer of XML escapes it.
function add_spellings(value, name,    markup, quotes, quote, apostrophes, apostrophe, tags, tag, t, q, a) {
  add(value, name)
  add(in_url(value), name)
  add(replaced(in_url(value), "%2F", "/"), name)
  markup = replaced(replaced(value, "&", "&amp;"), "<", "&lt;")
  tags = split("> &gt;", tag, " ")
  quotes = split("\" &quot; &#34;", quote, " ")
  apostrophes = split("' &apos; &#39; &#x27;", apostrophe, " ")
  for (t = 1; t <= tags; t++) for (q = 1; q <= quotes; q++) for (a = 1; a <= apostrophes; a++)
    add(replaced(replaced(replaced(markup, ">", tag[t]), "\"", quote[q]), "'", apostrophe[a]), name)
}

# Keeps the longest first, since one secret may hold another.
function add(spelling, name,    place) {
  if (spelling in variable) return
  variable[spelling] = name
  for (place = ++secrets; place > 1 && length(secret[place - 1]) < length(spelling); place--) secret[place] = secret[place - 1]
  secret[place] = spelling
}

function in_url(value,    result, place, character) {
  for (place = 1; place <= length(value); place++) {
    character = substr(value, place, 1)
    result = result (character ~ /[A-Za-z0-9_.~-]/ ? character : percent[character])
  }
  return result
}

function replaced(text, old, new,    result, place) {
  while ((place = index(text, old)) > 0) {
    result = result substr(text, 1, place - 1) new
    text = substr(text, place + length(old))
  }
  return result text
}

# Masks the parts of secrets on both sides of each place where pytest may have shortened one.
function without_parts(text, pattern, cut,    piece, pieces, n, written, has_changed) {
  pieces = split(text, piece, pattern)
  for (n = 1; n <= pieces; n++) {
    written = piece[n]
    if (n > 1) piece[n] = without_part(piece[n], 0)
    if (n < pieces) piece[n] = without_part(piece[n], 1)
    if (piece[n] != written) has_changed = 1
  }
  if (has_changed) for (n = 1; n <= pieces; n++) text = n > 1 ? text cut piece[n] : piece[n]
  return text
}

# Masks the longest part of a secret that starts the text, or ends it. It takes none of XML's own characters.
function without_part(text, at_end,    longest, name, n, part) {
  longest = 5
  for (n = 1; n <= secrets; n++) {
    while (longest < length(text)) {
      part = substr(text, at_end ? length(text) - longest : 1, longest + 1)
      if (!index(secret[n], part) || part ~ /[]<>"'&;[]/) break
      longest++
      name = variable[secret[n]]
    }
  }
  if (name == "") return text
  name = "{redacted:" name "}"
  return at_end ? substr(text, 1, length(text) - longest) name : name substr(text, longest + 1)
}

{
  text = $0
  for (n = 1; n <= secrets; n++) text = replaced(text, secret[n], "{redacted:" variable[secret[n]] "}")
  text = without_parts(without_parts(without_parts(text, "[.][.][.]", "..."), "  - ", "  - "), "  [+] ", "  + ")
  if (text != $0) masked = 1
  print text
}

END { exit masked ? 0 : 3 }
