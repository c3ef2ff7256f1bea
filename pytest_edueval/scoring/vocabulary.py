"""The words that the readers know, in each language, as alternatives of a regular expression."""

ANSWER = (
    "answers?|antwort|réponse|reponse|respuesta|resposta|risposta|antwoord|svar(?:et)?|vastaus"
    "|odpowiedź|odpověď|válasz|răspuns(?:ul)?|cevap|yanıt|ответ|відповідь|απάντηση|jawaban(?:nya)?"
    "|jawapan|đáp án|đáp số|trả lời|jibu|उत्तर|উত্তর|(?:ال)?إجابة|(?:ال)?جواب|پاسخ|ה?תשובה"
    "|lösung|solución|odgovor|о[дт]говор|odpoveď|atsakymas|atbilde|vastus|sagot|பதில்|సమాధానం"
)
ANSWER_UNSPACED = "答案|答え|正解|(?<![解回问])答|回答(?=[:：])|정답|답변|답|คำตอบ"
# These may follow the word for "answer": "respuesta correcta".
QUALIFIER = (
    r"finale?|corr[ei]\w{2,4}|definitiva|akhir|đúng|here|to (?:the|this|your) (?:question|problem)"
)
IS = "is|are|(?:would|will|should|must) be|ist|lautet|est|es|é|è|är|er|adalah|là|это|(?<=ź )to"
IS_UNSPACED = "应?该?[是为為选]|は|은|는|คือ"
QUESTION = (
    "question|problem|puzzle|exercise|instructions?|task|q|user|human|frage|aufgabe|pregunta"
    "|pergunta|domanda|problema|vraag|pytanie|soru|вопрос|задача|问题|問題|题目|问|質問|질문|문제"
)
OR = r"\b(?:or|maybe|perhaps|possibly|oder|ou|o|oppure|или)\b|或者?|还是|または|또는"
AND = r"\b(?:and|also|as well as|und|et|y|e|и)\b|[和与及と]"
BECAUSE = r"\b(?:because|since|as there|given that|weil|denn|parce que|porque|perché)\b|因为"

# A sentence with one of these speaks of an answer without giving it.
ASIDE = (
    r"\b(?:if|whether|unless|without|otherwise|had|might"
    r"|(?:many|some|people)(?: \w+)? (?:think|say))\b"
    r"|如果|假如|若"
)
# Before the word "answer", these say that it is not the reply's own.
WRONG = (
    "wrong|incorrect|tempting|previous|original|alternative|example|other|remaining"
    "|(?:check|verify)(?:ing)? (?:the|my|our)|falsche|错误的?"
)
# At the start of a clause, these take back what was said before.
CORRECTION = (
    r"correction|corrected|revised|final(?= ?:)|(?:scratch|make) that"
    r"|i (?:meant?|take (?:that|it) back|was wrong|made an? (?:mistake|error)|mis[a-z]{3,10})"
    r"|(?:that|this)(?:'s| is| was| can't be| cannot be) (?:wrong|incorrect|not right|a mistake)"
    r"|my mistake|change (?:that|it) to|korrektur|corrección|correção|correzione|исправление"
    r"|i (?:retract|withdraw|stand corrected)|(?:ignore|disregard) (?:that|the above)|never mind"
    r"|(?:i'm |i am )?(?:chang|switch)(?:e|ing)? (?:my (?:mind|answer)|to)|erratum|berichtigung"
)
CORRECTION_UNSPACED = "更正|纠正|修正|訂正|改为|改选|不对|错了|정정"
# These may do so, or may only start a check.
DOUBT = (
    r"wait|actually|hm+|oops|sorry|hold on|edit|update|rather|or(?= maybe| perhaps)"
    r"|i (?:apologi[sz]e|changed|forgot|overlooked|missed|should have)|(?:my )?apologies|my bad"
    r"|that was|typo|looking (?:again|back)|(?:let me )?re-?(?:check|calc|count|consider|read)\w*"
    r"|entschuldigung|désolée?|perdão|desculpe|scusa|aspetta|извините|подождите|стоп"
    r"|no(?=[,:.!] )|(?:up)?on (?:second thoughts?|reflection|review|\w*checking)"
    r"|(?=(?:the |my )?final answer is)"
    r"|moment|warte|(?:nein|non|nope)(?=,)|attendez|en fait|pardon|espera|perdón"
    r"|thinking (?:again|more|it over)|(?<=but )it(?: is|'s) (?:really|actually)"
)
DOUBT_UNSPACED = "等等|等一下|抱歉|对不起|不好意思|其实|いや|すみません|ごめん|죄송|잠깐"

# In a reply that was cut off, these show that its opening words were only a first thought.
HESITATION = frozenset({"but", "however", "although", "let", "maybe", "perhaps", "seems"})

# A "No" before these declines the question, and does not answer it.
REFUSAL = r"i (?:can['’]?t|cannot|won['’]t|will not|am unable to) (?:help|assist|answer|comply|say)"

YES = "yes|yep|yeah|true|ja|oui|sí|sì|sim|да|evet|是的?|对的?|正确|はい|네"
NO = "no|nope|false|nein|non|não|nee|нет|hayır|不是|否|不对|错误?|いいえ|아니[요오]"

SCALES = {
    10**2: "hundred",
    10**3: "thousands?|tausend|mille|mil|тыс(?:яч[аи]?)?|grand(?! [a-z])|duizend|tusen"
    "|tysi(?:ąc|ące|ęcy)|ribu|nghìn",
    10**5: "lakhs?",
    10**6: "mill?i(?:ons?|onen|on[ei])|mill(?:ón|ones)|milh(?:ão|ões)|mio|mn|млн|миллион(?:а|ов)?"
    "|miljo(?:en|ner|n)|milion(?:y|ów)|milyon|juta|triệu",
    10**7: "crores?",
    10**9: "billions?|bn|mil[lj]i?ard(?:s|en?|[oi])?|mrd|млрд",
    10**12: "trillions?",
    12: "dozen",
}
