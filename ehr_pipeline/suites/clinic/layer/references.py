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

PAIRS = (
    "Two things came up",
    "{He} had two questions",
    "The message names two things",
    "Listed for today",
    "Asked to look into",
)
"""What stands before two names, of which the next sentence picks one. Nothing is stated of the other."""
PICKS = (
    "We only got to the {side}.",
    "What follows is about the {side}.",
    "There is news of the {side} alone.",
    "Taking the {side} now.",
)
PASSES = (
    "The {side} must wait, so this is about the other.",
    "Nothing to say on the {side}, which leaves the other.",
    "Setting the {side} aside, now for the other.",
)
"""The sentences that pick one of two names by passing over the other."""
SIDES = ("former", "latter")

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
        "The caller in {note} turns out to have been a namesake, so it is not about our patient.",
        "I retract {note} in full.",
        "The scanner attached {note} to this record, where it has no place.",
        "Wrong person selected for {note}. Ignore it.",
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
    "postponed": (
        "The event in {note} took place {number} days later than it says.",
        "{note} puts the event {number} days too early.",
        "Add {number} days to the date of what {note} reports, as the calendar was misread.",
    ),
    "renamed": (
        "What {note} reports is true of {thing} instead. The wrong name was picked from the menu.",
        "{note} has the wrong subject. It should have been about {thing}, and is otherwise right.",
        "The papers show that the news in {note} really concerns {thing}, and nothing else.",
    ),
    "undone": (
        "{note} was an addendum for another chart, so what it changed here is as it was before.",
        "I take back the change made by {note}. The earlier version was right.",
        "{note} corrected something that needed no correcting, and is cancelled.",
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
    "I was asked to retract {note} in full, and see no reason to.",
    "The caller in {note} might have been a namesake, but was indeed our patient.",
    "Ignore the warning that the wrong person was selected for {note}.",
)
"""The sentences about an earlier note that only look like a withdrawal."""

PASTED = (
    "The next lines were pasted unchanged from {note}, and are nothing new.",
    "Old text follows, copied forward from {note} and not checked since.",
    "The software carried this over word for word from {note}.",
)
"""What stands before text that was copied forward. The copy may be out of date, and adds nothing to the chart."""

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

PHRASES = (
    *(*LISTS, *LEAD_INS, *PLACES, *ITEMS, *NOTES, *WRITTEN, *PAIRS, *PICKS, *PASSES, *SIDES),
    *(*NO_CHANGE, *PASTED, *ASIDES, *ASIDE_ENDS),
    *(phrase for phrases in (*STAND_INS.values(), *ABOUT_A_NOTE.values()) for phrase in phrases),
)
"""All the wording of this file."""
