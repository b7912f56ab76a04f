"""How one note speaks of another: by pointing to an item of its list, or by withdrawing, restoring or amending it."""

LISTS = (
    "To go over some other time",
    "Queries from the portal, still unopened",
    "{He} left a slip of things to ask about",
    "Headings for a later review",
    "On the agenda, though we ran out of time",
    "Flagged by the software for someone to look at",
)
"""What stands before a list. A list states nothing of its items."""
LEAD_INS = ("Back to", "Regarding", "Follow-up on", "Now for", "An update on", "This concerns", "As to")
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1, "last but one": -2}
ITEMS = ("item", "point", "topic", "matter", "heading")
NOTES = ("note", "entry", "narrative", "write-up", "dictation", "memo")
WRITTEN = ("written", "made", "filed", "signed")

STAND_INS = {
    "medications": ("that drug", "that medicine", "this product"),
    "observations": ("that test", "that measurement", "this parameter"),
    "conditions": ("that condition", "that illness", "this problem"),
    "procedures": ("that procedure", "this examination"),
    "allergies": ("that substance", "this agent"),
}
"""What a statement calls its subject, by the subject's table, after a lead-in has pointed to it."""

ABOUT_A_NOTE = {
    "withdrawn": (
        "{note} was about a different patient, and none of it applies here.",
        "Please strike {note}, which went into the wrong chart.",
        "{note} concerns another person. It could not be deleted.",
        "Health records has voided {note} as misfiled.",
        "I had two charts open, and {note} was meant for the other one.",
        "Nothing in {note} is true of this patient.",
        "{note} was thought to be sound, but is somebody else's.",
        "Treat {note} as never having existed.",
    ),
    "restored": (
        "{note} was struck by mistake, and stands after all.",
        "On a second look, {note} does belong to this patient, and its withdrawal is cancelled.",
        "Health records has reversed its decision: {note} is valid again.",
    ),
    "redated": (
        "The date of the event in {note} was misheard. It should be {until}.",
        "What {note} reports took place on {until}, and not on the day that it gives.",
        "The papers have now come, and put the event in {note} on {until}. They are right.",
    ),
    "refigured": (
        "The figure in {note} was miscopied. The original has {value}.",
        "For the result given in {note}, read {value}.",
        "A clearer copy shows that the number in {note} is really {value}.",
    ),
}
NO_CHANGE = (
    "It was queried whether {note} was about a different patient. It was not.",
    "A request to strike {note} as being in the wrong chart was turned down.",
    "Health records has checked {note}, which was suspected of being misfiled, and found it correct.",
    "A stray printout of {note} was voided and shredded. The original stands.",
    "{note} concerns this patient and no other person.",
    "A copy of {note} went to the insurer.",
)
"""The sentences about an earlier note that only look like a withdrawal."""

ASIDES = (
    "A leaflet on {thing} was left in the waiting room {when}",
    "{He} heard a radio program on {thing} {when}",
    "The insurer's blank survey, sent {when}, has a page on {thing}",
    "A grandchild started a school project on {thing} {when}",
    "{He} came across {thing} in a crossword {when}",
    "The practice newsletter that went out {when} covered {thing}",
    "A public lecture on {thing} was cancelled {when}",
    "A poster about {thing} was taken down {when}",
    "{He} stopped reading a long article on {thing} {when}",
    "Our student was set an essay on {thing} {when}",
    "A television drama shown {when} turned on {thing}",
    "Bulk mail about {thing} reached all households {when}",
)
ASIDE_ENDS = (
    "",
    ", which led to some chat",
    ", as {he} mentioned in passing",
    "; this has no bearing on {his} care",
    ", and {he} remarked on it",
    ", or so I am told",
)
"""An aside and its end have a clinical word and a date, and say nothing of the patient's health."""
