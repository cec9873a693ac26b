"""Models behind a server, and the styles."""

import json
import socket
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import noc_lightning as noc
from noc_lightning.drafting import server_client
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.finder import Finder
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.photos.metadata import Xmp
from noc_lightning.revision.alt_text import revise_as_alt_text
from noc_lightning.revision.reviser import revise
from noc_lightning.text.tidying import whole_answer
from tests.drafting.chat_server import ChatServer, says
from tests.helpers import read, write
from tests.outputs.library import add_photo

KEY, REX = "secret-key-123", noc.ObjectName("Rex", stands_for="dog", individual=True)


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("noc_lightning.networks.image_to_text.model.PretrainedModel.load", None)
    for number in (1, 2, 3):
        add_photo(f"photos/{number}.png", 80 * number)
    with ChatServer() as server:
        yield server


@pytest.fixture
def caption(lightning, chat):
    return lambda *flags: lightning(
        "caption", "photos", "--server", chat.url, "--model=big", "--output=out.json", *flags
    )


@pytest.fixture
def one(chat):
    def result(answer, style="sentence", prompt=None, **names):
        chat.answer = lambda _: says(answer)
        return noc.Captioner.from_server(chat.url, "big", finder=Finder(), style=style, prompt=prompt)(
            "photos/1.png", **names
        )

    return result


def is_second(request):
    return abs(request.picture.getpixel((1, 1))[0] - 160) < 30


def test_only_found_names_are_sent_and_one_that_did_not_arrive_is_revised_in(caption, chat):
    write(Path("names.csv"), "name,stands_for,individual\nRex,dog,yes\nMochi,cat,yes\n")
    flags = ["--objects=names.csv", "--detections", write(Path("shown.csv"), "file,names\n2.png,Rex\n")]
    assert caption(*flags).status == 0
    assert [row["caption"] for row in read("out.json")] == ["A dog on a couch.", "Rex on a couch.", "A dog on a couch."]
    assert sorted(('"Rex" (a dog)' in one.text, "Mochi" in one.text) for one in chat.requests) == [
        (0, 0),
        (0, 0),
        (1, 0),
    ]
    write(Path("shown.csv"), "file,names\n2.png,Rex\n3.png,Mochi\n")
    assert caption(*flags, "--threshold=0.5").status == 0 and len(chat.requests) == 4


def test_requests_are_in_flight_together_and_no_more_than_were_asked_for(chat):
    meeting, flying = threading.Barrier(6, timeout=20), threading.BoundedSemaphore(6)

    def answer(request):
        assert flying.acquire(blocking=False)
        meeting.wait()
        flying.release()
        return says(f"A dog of size {request.picture.width}.")

    chat.answer, photos = answer, [Image.effect_noise((size, 9), 50) for size in range(10, 28)]
    results = noc.Captioner.from_server(chat.url, "big", finder=Finder(), requests=6, batch_size=2)(photos)
    assert [result.text for result in results] == [f"A dog of size {size}." for size in range(10, 28)]


def test_what_is_sent_is_a_small_jpeg_with_no_metadata(chat):
    exif = Image.Exif()
    exif[0x010E] = "At home"
    Image.effect_noise((3000, 2000), 50).save("a.jpg", exif=exif, comment="At home", xmp=b"At home")
    noc.Captioner.from_server(chat.url, "big", finder=Finder())("a.jpg")
    (request,) = chat.requests
    assert (request.picture.format, request.picture.size) == ("JPEG", (1024, 683))
    assert [marker for marker, _ in request.picture.applist] == ["APP0"] and "a.jpg" not in json.dumps(request.body)


def test_a_key_goes_only_to_its_server_and_into_no_file_or_message(caption, chat, monkeypatch, record):
    with ChatServer() as other:
        for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, "for-openai")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert caption().status == 0 and "for-openai" not in str(chat.requests)
        assert "authorization" not in chat.requests[0].headers

        monkeypatch.setenv("NOC_API_KEY", KEY)
        chat.answer = lambda request: (400, f"Bad {KEY}") if is_second(request) else says(f"A sign says {KEY}.")
        outcome = caption("--overwrite", "--report=out.html")
        assert chat.requests[-1].headers["authorization"] == f"Bearer {KEY}" and KEY not in outcome.err
        assert not any(
            KEY.encode() in path.read_bytes()
            for top in (Path(), record.parent)
            for path in top.rglob("*")
            if path.is_file()
        )

        chat.answer, chat.headers = lambda _: (307, ""), {"Location": f"{other.url}/chat/completions"}
        assert caption("--overwrite").refused("307") and other.requests == []


@pytest.mark.parametrize("fault", [429, 503, "slow"])
def test_a_busy_server_is_asked_again(chat, monkeypatch, fault):
    monkeypatch.setattr(server_client, "_SECONDS", 0.3 if fault == "slow" else 60)

    def answer(_):
        if len(chat.requests) > 1:
            return says("A dog.")
        return time.sleep(1) or says("Late.") if fault == "slow" else (fault, "Busy")

    chat.answer = answer
    assert noc.Captioner.from_server(chat.url, "big", finder=Finder())("photos/1.png").text == "A dog."


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (says(""), "empty"),
        (says(None), "empty"),
        (says("...\n"), "empty"),
        (says("", "length", reasoning="Hm"), "thinking"),
        (says("<think>Hm, a dog"), "thinking"),
        (says("A dog on a", "length"), "cut off"),
        (says("I’m sorry, but I can't help with that."), "refused"),
        (says(None, refusal="No"), "refused"),
        (says("A dog", "content_filter"), "refused"),
        ((400, {"error": "Bad picture"}), "Bad picture"),
        ((200, {"error": "Oops"}), "Oops"),
        ((200, "<html>"), "no caption"),
        ((503, "Busy"), "503"),
    ],
)
def test_a_bad_answer_is_its_photos_error_and_is_asked_for_again_next_time(caption, chat, answer, cause):
    chat.answer = lambda request: answer if is_second(request) else says("A dog.")
    outcome = caption()
    assert outcome.status == 2 and cause in outcome.err.partition("skipped: photos/2.png")[2]
    assert [row["file"] for row in read("out.json")] == ["photos/1.png", "photos/3.png"]
    chat.answer, chat.requests = lambda _: says("A cat."), []
    assert caption().status == 0 and len(chat.requests) == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, {"error": {"message": "image input is not supported - hint: provide the mmproj"}}), "cannot see"),
        ((400, {"error": "Model does not support images. Please use a model that does."}), "cannot see"),
        ((400, {"message": "big is not a multimodal model"}), "cannot see"),
        (says("I'm sorry, I don't see any image in your message."), "cannot see"),
        ((401, "No"), "NOC_API_KEY"),
        ((404, {"error": "model 'big' not found"}), "model's name"),
    ],
)
def test_a_server_that_can_caption_nothing_stops_the_run_and_finished_work_is_kept(caption, chat, answer, cause):
    chat.answer = lambda request: says("A dog.") if len(chat.requests) == 1 else answer
    assert caption("--requests=1").refused(chat.url, cause) and len(chat.requests) <= 3
    assert [row["caption"] for row in read("out.json")] == ["A dog."]
    chat.answer, chat.requests = lambda _: says("A dog."), []
    assert caption().status == 0 and len(chat.requests) == 2


def test_a_server_that_is_down_or_a_wrong_url_is_one_error(lightning, chat):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        urls = {f"http://127.0.0.1:{ours.getsockname()[1]}/v1": "running", "127.0.0.1:1": "no server's URL"}
        for url, cause in (urls | {chat.url.replace("//", f"//me:{KEY}@"): "NOC_API_KEY"}).items():
            outcome = lightning("caption", "photos", "--server", url, "--model=big")
            assert outcome.refused(cause) and KEY not in outcome.err
    assert lightning("caption", "photos", "--server", chat.url).refused("--model")


def test_thinking_is_switched_off_and_refused_settings_are_left_out(chat):
    def answer(request):
        if "max_tokens" in request.body:
            return 400, "Use 'max_completion_tokens' instead"
        return says("A dog.") if request.body.get("reasoning_effort") == "none" else says("", "length", reasoning="Hm")

    chat.answer, captioner = answer, noc.Captioner.from_server(chat.url, "big", finder=Finder())
    assert [captioner(f"photos/{number}.png").text for number in (1, 2)] == ["A dog."] * 2 and len(chat.requests) == 4


@pytest.mark.parametrize(
    "answer",
    [
        "A St. Bernard naps. It is large.",
        '<think>Hm.</think>\nHere is a caption:\n\n"A St. Bernard naps."',
        "The image shows a **St. Bernard** naps",
    ],
)
def test_a_chatty_answer_becomes_one_sentence_unless_the_prompt_is_the_users(one, answer):
    assert one(answer).text == "A St. Bernard naps."
    assert one(answer, prompt="Say it.").text == answer.rpartition("</think>\n")[2]


def test_in_a_long_text_the_name_takes_the_first_mention(one):
    text = "A brown dog lies on a couch. The dog is asleep.\n\nIts ears are long."
    assert one(text, "long", must_mention=[REX]).text == text.replace("A brown dog", "Rex")


def test_later_mentions_follow_a_name_that_took_another_nouns_place():
    found = [Finding(noc.ObjectName("Fable", stands_for="figurine", individual=True))]
    revised = revise(Draft("A doll is on a shelf. The doll is red."), found, lambda _: None)
    assert revised.text == "Fable is on a shelf. The figurine is red."


@pytest.mark.parametrize("text", ["Ein Hund liegt auf einem Sofa. Er schläft.", "ソファに犬がいます。"])
def test_another_language_is_left_alone_and_the_row_says_which_name_did_not_arrive(one, chat, text):
    result = one(text, prompt="Beschreibe das Bild.", must_mention=[REX])
    assert (result.text, result.row()["unsure"][0]["names"]) == (text, ["Rex"]) and "Rex" in chat.requests[0].text
    result = one("Rex liegt auf einem Sofa.", prompt="Beschreibe das Bild.", must_mention=[REX])
    assert (list(result.objects), result.unsure) == (["Rex"], [])


def test_a_local_model_is_told_the_names_if_it_answers_in_another_language():
    draft = Draft(
        "Ein Hund liegt auf einem Sofa.",
        is_foreign=True,
        retell=lambda hint: hint.split('"')[1] + " liegt auf einem Sofa.",
    )
    assert revise(draft, [Finding(REX)], lambda _: None).text == "Rex liegt auf einem Sofa."


def test_alt_text_is_short_calls_itself_no_picture_and_has_its_own_field(caption, chat):
    long = (
        "A close-up photo of a dog on a red couch in a bright living room with a tall green plant near a wide window "
    )
    chat.answer = lambda _: says(long + "behind a low wooden table full of books.")
    caption("--style=alt", "--sidecar=xmp")
    text = read("out.json")[0]["caption"]
    assert text == "A dog on a red couch in a bright living room with a tall green plant near a wide window."
    sidecar = Path("photos/1.png.xmp")
    assert Xmp.of_sidecar(sidecar).text("Xmp.iptc.AltTextAccessibility") == text
    head, _, tail = sidecar.read_text().rpartition(text)
    assert "AltTextAccessibility" in tail[:80]
    write(sidecar, f"{head}Mine{tail}")
    caption("--style=alt", "--sidecar=xmp")
    assert read("out.json")[0]["caption"] == "Mine"


@given(
    st.lists(
        st.sampled_from(["a dog", "on", "the red couch", "with", ",", "and", "x" * 60, "."]), min_size=1, max_size=60
    ),
    st.integers(1, 150),
)
def test_alt_text_is_never_too_long_and_has_a_demanded_name_that_can_fit(words, length):
    found = [Finding(noc.ObjectName("R" + "e" * length, stands_for="dog", individual=True), required=True)]
    text = revise_as_alt_text(Draft("A cat " + " ".join(words)), found, lambda _: None, PreparedNames()).text
    assert len(text) <= 125 and (length > 100 or found[0].name in text)


def test_an_answer_that_ran_out_of_tokens_loses_its_repeats_and_its_unfinished_end():
    assert whole_answer("A dog. It naps. It naps. It n", is_cut=True) == "A dog. It naps."
    assert whole_answer("dog, grass, grass, gr", is_cut=True) == "dog, grass"
