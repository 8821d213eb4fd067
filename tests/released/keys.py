"""The keys of configs, worlds and experiments, as paths such as `policy.haltOn[]` or `env.*`."""

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def alternatives(root, node, path, above=()):
    """Yields (path, schema) for each form that a value may take. A recursion is not followed."""
    while "$ref" in node:
        names, node = node["$ref"].split("/")[1:], root
        for name in names:
            node = node[int(name) if isinstance(node, list) else name]
    if any(node is outer for outer in above):
        return
    inner = [(path, one) for one in node.get("anyOf", [])]
    if not inner:
        yield path, node
    inner += [(f"{path}.{name}", one) for name, one in node.get("properties", {}).items()]
    inner += [(f"{path}[]", node.get("items")), (f"{path}.*", node.get("additionalProperties"))]
    for at, one in inner:
        if isinstance(one, dict):
            yield from alternatives(root, one, at, (*above, node))


def read_schema(schema):
    """For each path, what it takes: types, and `=CHOICE` for each of a fixed set of texts."""
    takes = {}
    for path, node in alternatives(schema, schema, ""):
        types = node.get("type", TYPES)
        forms = [types] if isinstance(types, str) else types
        forms = [f"={choice}" for choice in node["enum"]] if "enum" in node else forms
        takes[path] = sorted({*takes.get(path, ()), *forms})
    return takes


def narrowings(old, new):
    """What the old schema took, and the new one does not."""

    def wider(form):
        return "string" if form.startswith("=") else {"integer": "number"}.get(form)

    return [
        f"{path}: {form}"
        for path, forms in old.items()
        for form in forms
        if not {form, wider(form)} & set(new.get(path, ()))
    ]


def used(value, known, path=""):
    """The known paths that a document has."""
    found = {path}
    if isinstance(value, dict):
        for name, item in value.items():
            for at in {f"{path}.{name}", f"{path}.*"} & known.keys():
                found |= used(item, known, at)
    elif isinstance(value, list):
        for item in value:
            found |= used(item, known, f"{path}[]")
    return found
