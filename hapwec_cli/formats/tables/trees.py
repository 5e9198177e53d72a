"""A tree of traits, from a Newick file."""

import math
from collections import Counter

import newick

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import text_lines

# Inner nodes, children before parents, as (children, height). With K traits, node i is K + i.
Tree = list[tuple[list[int], float]]


def read_tree(path: FilePath, traits: list[str]) -> Tree:
    """A node's height is its longest way down to a trait. Other leaves are left out."""
    name, text = display_name(path), "".join(text_lines(path))
    try:
        (root,) = newick.loads(text.strip(), strip_comments=True)
        nodes = list(root.walk(mode="postorder"))
        lengths = {id(node): node.length for node in nodes}
    except (ValueError, AssertionError, IndexError, RecursionError) as error:
        raise HapwecError(
            f"{name}: not one Newick tree, such as ((a:1,b:1):2,c:3); or it is nested too deeply"
        ) from error
    if not all(0 <= length < math.inf for length in lengths.values()):
        raise HapwecError(f"{name}: a branch length is negative or not finite; mend the tree")
    if not any(lengths.values()):
        lengths = dict.fromkeys(lengths, 1.0)

    # Newick writes a space as an underscore.
    numbers = {trait.replace(" ", "_"): number for number, trait in enumerate(traits)}
    numbers |= {trait: number for number, trait in enumerate(traits)}
    tree: Tree = []
    placed: dict[int, tuple[int, float]] = {}
    seen: Counter[int] = Counter()
    for node in nodes:
        children = [id(child) for child in node.descendants if id(child) in placed]
        if children:
            height = max(placed[child][1] + lengths[child] for child in children)
            placed[id(node)] = len(traits) + len(tree), height
            tree.append(([placed[child][0] for child in children], height))
        elif node.is_leaf and node.unquoted_name in numbers:
            placed[id(node)] = numbers[node.unquoted_name], 0.0
            seen[numbers[node.unquoted_name]] += 1
    if wrong := [trait for number, trait in enumerate(traits) if seen[number] != 1]:
        raise HapwecError(f"{name}: each trait must be a leaf once, unlike {some_names(wrong)}")
    return tree
