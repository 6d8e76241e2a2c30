-- A link to a file that is not in the paper keeps only its words.
function Link(link)
  if not (link.target:match("^#") or link.target:match("^https?:")) then
    return link.content
  end
end
